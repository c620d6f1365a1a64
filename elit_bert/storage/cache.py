"""The cache and data folders, and the digests that key what is in the cache."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from elit_bert.errors import InputError
from elit_bert.storage.atomic import write_text
from elit_bert.storage.cache_root import cache_root

DIGEST_LENGTH = 32


def cache_folder(*parts: str) -> Path:
    """Return a path under `ELIT_BERT_CACHE`, by default `~/.cache/elit_bert`."""
    return cache_root().joinpath(*parts)


def data_folder() -> Path | None:
    """The user's own corpora and vectors, if `ELIT_BERT_DATA` names a folder of them."""
    if not (name := os.environ.get("ELIT_BERT_DATA")):
        return None
    if not (folder := Path(name).expanduser()).is_dir():
        raise InputError(f"ELIT_BERT_DATA is {name}, which is not a folder")
    return folder


def digest(value: Any) -> str:
    """Hash anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:DIGEST_LENGTH]


def file_digest(path: Path) -> str:
    """Hash a file's content. The answer is remembered, since weights take seconds to read."""
    status = path.stat()
    identity = [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ino]
    memo = cache_folder("digests", digest(identity))
    with suppress(OSError, ValueError):
        if len(remembered := memo.read_text(encoding="ascii")) == DIGEST_LENGTH:
            return remembered
    with path.open("rb") as content:
        found = hashlib.file_digest(content, "sha256").hexdigest()[:DIGEST_LENGTH]
    with suppress(OSError):  # A read-only cache only costs time.
        write_text(memo, found)
    return found
