"""Table 1 of He and Choi: pooling. Takes the flags of `elit-bert reproduce`."""

import sys

from elit_bert.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["reproduce", "--only", "table1", *sys.argv[1:]]))
