"""Progress bars on standard error, shown only on a terminal or in a notebook."""

import sys
from typing import Any

from tqdm.auto import tqdm


def progress_bar(description: str, total: float | None = None, **style: Any) -> tqdm:
    # Log files get the log's lines instead of a stream of carriage returns.
    visible = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(desc=description, total=total, disable=not visible, leave=False, **style)


def write_above_bars(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
