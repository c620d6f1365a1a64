"""Table 5 of He and Choi: semantic parsing in English. Takes the flags of `elit-bert reproduce`."""

import sys

from elit_bert.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["reproduce", "--only", "table5", *sys.argv[1:]]))
