"""The lines of an old release's file, whose few damaged bytes must not cost the whole corpus."""

import logging
import re
from pathlib import Path

from elit_bert.corpus.lines import DOS_END, Line, read_lines

log = logging.getLogger(__name__)

REPLACEMENT = "\ufffd"
_MAX_DAMAGED_LINES = 20  # More than a release's accidents: the encoding is another.
_CHINESE = re.compile("[\u4e00-\u9fff]")


def read_release_lines(path: Path, may_be_gb: bool = False) -> list[Line]:
    """Bytes that are not text become U+FFFD, with a warning, so their words still count."""
    encoding = "gb18030" if may_be_gb and _is_gb(path) else None
    lines = list(read_lines(path, encoding, errors="replace"))
    damaged = [line for line in lines if REPLACEMENT in line.text]
    cause = f"bytes that are not {encoding or 'utf-8'} text"
    if len(damaged) > _MAX_DAMAGED_LINES:
        raise damaged[0].error(f"{len(damaged):,} lines have {cause}; convert the file to UTF-8")
    for line in damaged:
        log.warning("%s, line %d: %s are read as U+FFFD", line.source, line.number, cause)
    # Files that were joined have the mark in the middle too.
    return [line._replace(text=line.text.strip(DOS_END)) for line in lines]


def _is_gb(path: Path) -> bool:
    """The Chinese Treebank comes in GB and in UTF-8, and either may have a damaged byte."""
    text = "".join(line.text for line in read_lines(path, errors="replace"))
    return text.count(REPLACEMENT) > len(_CHINESE.findall(text))
