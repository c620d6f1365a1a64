"""Check an output before it is written: it must replace no input, and its name must fit."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from elit_bert.corpus.folders import FOREIGN_SUFFIXES, PathLike, Source, source_items, source_paths
from elit_bert.corpus.lines import STANDARD_STREAM, suffix_of
from elit_bert.corpus.sentence import Sentence
from elit_bert.errors import InputError


def guarded(source: Source, output: PathLike, force: bool) -> Source:
    """Return `source`, after refusing an output that is one of its files, unless `force` is set.

    A source that is no list of files is checked as it is read, before the output is in place.
    """
    if force:
        return source
    if not (paths := source_paths(source)):
        return _checking_each(source_items(source), output)
    for path in paths:
        _refuse_if_same(path, output)
    return source


def _checking_each(items: Iterable[Any], output: PathLike) -> Iterator[Any]:
    """Yield the items, and refuse one that is the output or was read from it."""
    checked: PathLike = ""
    for item in items:
        path = item.source if isinstance(item, Sentence) else item
        if isinstance(path, str | Path) and path != checked:
            _refuse_if_same(checked := path, output)
        yield item


def _refuse_if_same(path: PathLike, output: PathLike) -> None:
    if not is_same_file(path, output):
        return
    if output == STANDARD_STREAM:
        raise InputError(f"standard output goes to the input {path}; send it to another file")
    raise InputError(f"{output} is also an input; pass --force to overwrite it")


def is_same_file(path: PathLike, output: PathLike) -> bool:
    """Say whether an input and an output are one regular file. Either may be `-`."""
    with suppress(OSError, ValueError, AttributeError):  # It is missing, or is a stream in memory.
        read, written = _status(path, sys.stdin), _status(output, sys.stdout)
        return stat.S_ISREG(written.st_mode) and os.path.samestat(read, written)
    return False


def _status(path: PathLike, stream: Any) -> os.stat_result:
    return os.fstat(stream.fileno()) if str(path) == STANDARD_STREAM else os.stat(path)


def protect_model_files(files: Iterable[Path], output: PathLike) -> None:
    """Refuse an output that is one of `files`, which need not exist yet."""
    if output == STANDARD_STREAM:
        return
    for file in files:
        if file.resolve() == Path(output).resolve() or is_same_file(file, output):
            raise InputError(f"{output} belongs to the model in use; choose another output")


def refuse_foreign_suffix(output: PathLike, usual: str) -> None:
    """Refuse a name such as `tree.pdf` for a file of another kind. `usual` names better endings."""
    if (suffix := suffix_of(output)) in FOREIGN_SUFFIXES:
        raise InputError(f"cannot write {output} as a {suffix} file; end its name in {usual}")
