"""Figure 4 of He and Choi: one sentence's attention. Takes the flags of `elit-bert reproduce`."""

import sys

from elit_bert.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["reproduce", "--only", "figure4", *sys.argv[1:]]))
