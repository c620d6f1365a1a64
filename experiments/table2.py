"""Table 2 of He and Choi: where BERT joins. Takes the flags of `elit-bert reproduce`."""

import sys

from elit_bert.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["reproduce", "--only", "table2", *sys.argv[1:]]))
