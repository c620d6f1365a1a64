"""Tables 12 and 13 of He and Choi: deviations. Takes the flags of `elit-bert reproduce`."""

import sys

from elit_bert.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["reproduce", "--only", "table12-13", *sys.argv[1:]]))
