"""Figure 7 of He and Choi: gains by label. Takes the flags of `elit-bert reproduce`."""

import sys

from elit_bert.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["reproduce", "--only", "figure7", *sys.argv[1:]]))
