"""Progress bars on standard error, shown only on a terminal or in a notebook."""

import sys
from typing import Any

from tqdm.auto import tqdm

from elit_bert.escaping import visible


def progress_bar(description: str, total: float | None = None, **style: Any) -> tqdm:
    # Log files get the log's lines instead of a stream of carriage returns.
    is_shown = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(desc=visible(description), total=total, disable=not is_shown, leave=False, **style)


def write_above_bars(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
