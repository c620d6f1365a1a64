"""Figure 3 of He and Choi: average attention. Takes the flags of `elit-bert reproduce`."""

import sys

from elit_bert.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["reproduce", "--only", "figure3", *sys.argv[1:]]))
