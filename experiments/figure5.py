"""Figure 5 of He and Choi: F1 by sentence length. Takes the flags of `elit-bert reproduce`."""

import sys

from elit_bert.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["reproduce", "--only", "figure5", *sys.argv[1:]]))
