"""Files that appear whole or not at all, the cache folder, and the digests that key the cache."""

import errno
import hashlib
import json
import os
import secrets
import shutil
import socket
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from elit_bert.errors import ElitBertError, InputError

UNWRITABLE = (
    *(errno.EROFS, errno.EACCES, errno.EPERM),
    *(errno.ENOTDIR, errno.EEXIST),  # A file stands where a folder must be.
    *(errno.ENOSPC, errno.EDQUOT),
)

DIGEST_LENGTH = 32
_LEAST_REMEMBERED_BYTES = 1_000_000


class UnwritableCacheError(ElitBertError, OSError):
    """The cache folder cannot be written."""


def cache_root() -> Path:
    """Return `ELIT_BERT_CACHE`, by default `~/.cache/elit_bert`."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "elit_bert"
    chosen = Path(os.environ.get("ELIT_BERT_CACHE") or default)
    try:
        return chosen.expanduser()
    except RuntimeError:  # A container's user may have no home, for which Docker gives the root.
        return Path("/", *chosen.parts[1:])


@contextmanager
def explaining_cache(path: Path) -> Iterator[None]:
    """If `path` is in the cache and cannot be written, say how to choose another cache."""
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


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden file beside `path` to write. It replaces `path` if the block succeeds."""
    with explaining_cache(path):
        if path.is_dir():
            raise InputError(f"{path} is a folder; give the name of a file to write")
        if path.exists() and not path.is_file():
            yield path  # A device or a pipe must be written to, never replaced.
            return
        path = path.resolve()  # Write through a symbolic link.
        path.parent.mkdir(parents=True, exist_ok=True)
        remove_abandoned(path)
        partial = path.with_name(f"{_prefix(path)}{os.getpid()}-{secrets.token_hex(4)}.partial")
        permissions = stat.S_IMODE(path.stat().st_mode) if path.exists() else None
        try:
            with naming(path):
                if permissions is not None:  # A private file's new content is never open to others.
                    partial.touch(permissions | stat.S_IRUSR | stat.S_IWUSR)
                yield partial
                with partial.open("ab") as written:  # Windows flushes only what is open to write.
                    os.fsync(written.fileno())
            keep_permissions(path, partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def keep_permissions(earlier: Path, successor: Path) -> None:
    """Give a file the mode, owner and group of the one that it replaces, if there is one."""
    with suppress(FileNotFoundError):
        status = earlier.stat()
        if hasattr(os, "chown"):  # Windows has none.
            for owner in ((-1, status.st_gid), (status.st_uid, -1)):
                with suppress(OSError):  # Only root may give a file away.
                    os.chown(successor, *owner)
        with suppress(PermissionError):  # Some file systems have no modes.
            successor.chmod(stat.S_IMODE(status.st_mode))


def _prefix(path: Path) -> str:
    return f".{path.name}.{socket.gethostname()}-"


def remove_abandoned(path: Path) -> None:
    """Remove the partial files that killed processes left while they wrote `path`."""
    prefix = _prefix(path)
    # A glob would compile and keep a pattern for each of a folder's thousands of outputs.
    with suppress(FileNotFoundError, PermissionError):
        for name in [name for name in os.listdir(path.parent) if name.startswith(prefix)]:
            process = name.removeprefix(prefix).partition("-")[0]
            if name.endswith(".partial") and process.isdecimal() and not _is_running(int(process)):
                path.with_name(name).unlink(missing_ok=True)


def _is_running(process: int) -> bool:
    import psutil  # Few runs find a partial file.

    return bool(psutil.pid_exists(process))


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Add the file's name to an error about a full disk, which the system leaves out."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    """Write a value as indented JSON, atomically."""
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1) + "\n")


def read_json(path: Path) -> Any:
    """Read a JSON file. Raise `InputError` if it is damaged."""
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}") from None


def holds_record(path: Path, *keys: str) -> bool:
    """Say whether a file is a JSON object with these keys, which tells ours from a namesake."""
    with suppress(InputError, OSError):
        return isinstance(record := read_json(path), dict) and record.keys() >= set(keys)
    return False


def link_or_copy(source: Path, target: Path) -> None:
    """Give `target` the content of `source`, using no disk space where hard links work."""
    with atomic_path(target) as partial:
        try:
            os.link(source, partial)
        except OSError:
            shutil.copyfile(source, partial)


def cache_folder(*parts: str) -> Path:
    """Return a path within the cache."""
    return cache_root().joinpath(*parts)


def data_folder() -> Path | None:
    """Return the user's folder of corpora and vectors, `ELIT_BERT_DATA`, if that is set."""
    if not (name := os.environ.get("ELIT_BERT_DATA")):
        return None
    if not (folder := Path(name).expanduser()).is_dir():
        raise InputError(f"ELIT_BERT_DATA is {name}, which is not a folder")
    return folder


def digest(value: Any) -> str:
    """Hash anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:DIGEST_LENGTH]


def file_sha256(path: Path) -> str:
    """Return the whole SHA-256 of a file's content. It reads the file, and uses no cache."""
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def file_digest(path: Path) -> str:
    """Hash a file's content. A large file's is remembered, since weights take seconds to read."""
    status = path.stat()
    if status.st_size < _LEAST_REMEMBERED_BYTES:  # A folder of texts must not fill the cache.
        return file_sha256(path)[:DIGEST_LENGTH]
    identity = [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ino]
    memo = cache_folder("digests", digest(identity))
    with suppress(OSError, ValueError):
        if len(remembered := memo.read_text(encoding="ascii")) == DIGEST_LENGTH:
            return remembered
    found = file_sha256(path)[:DIGEST_LENGTH]
    with suppress(OSError):  # A read-only cache only costs time.
        write_text(memo, found)
    return found
