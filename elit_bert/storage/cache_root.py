"""Where the cache is, and what to say when it cannot be written."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from elit_bert.errors import ElitBertError

UNWRITABLE = (
    *(errno.EROFS, errno.EACCES, errno.EPERM),
    *(errno.ENOTDIR, errno.EEXIST),  # A file stands where a folder must be.
    *(errno.ENOSPC, errno.EDQUOT),
)


class UnwritableCacheError(ElitBertError, OSError):
    pass


def cache_root() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "elit_bert"
    chosen = Path(os.environ.get("ELIT_BERT_CACHE") or default)
    try:
        return chosen.expanduser()
    except RuntimeError:  # A container's user may have no home, for which Docker gives the root.
        return Path("/", *chosen.parts[1:])


@contextmanager
def explaining_cache(path: Path) -> Iterator[None]:
    """The user did not choose a `path` in the cache, so a failure to write it says how to."""
    try:
        yield
    except OSError as error:
        root = cache_root()
        if error.errno not in UNWRITABLE or not path.resolve().is_relative_to(root.resolve()):
            raise
        raise UnwritableCacheError(
            f"cannot write {path}: {error.strerror}. This work needs the cache folder {root}; "
            "set ELIT_BERT_CACHE to a folder that you can write to"
        ) from None
