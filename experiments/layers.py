"""Accuracy by BERT layer, for each task. Takes the flags of `elit-bert reproduce`."""

import sys

from elit_bert.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["reproduce", "--only", "layers", *sys.argv[1:]]))
