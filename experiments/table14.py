"""Table 14 of He and Choi: training time. Takes the flags of `elit-bert reproduce`."""

import sys

from elit_bert.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["reproduce", "--only", "table14", *sys.argv[1:]]))
