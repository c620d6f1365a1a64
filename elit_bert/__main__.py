"""`python -m elit_bert` is the `elit-bert` command."""

import sys

from elit_bert.cli.main import main

sys.exit(main())
