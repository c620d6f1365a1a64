"""Table 3 of He and Choi: part-of-speech tagging. Takes the flags of `elit-bert reproduce`."""

import sys

from elit_bert.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["reproduce", "--only", "table3", *sys.argv[1:]]))
