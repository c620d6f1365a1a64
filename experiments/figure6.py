"""Figure 6 of He and Choi: one sentence's graphs. Takes the flags of `elit-bert reproduce`."""

import sys

from elit_bert.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["reproduce", "--only", "figure6", *sys.argv[1:]]))
