"""Read a file's bytes, whether it is plain, gzipped or inside a zip. Nothing is unpacked."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from elit_bert.errors import InputError
from elit_bert.storage.cache import digest, file_digest

_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"


class Packed(NamedTuple):
    file: Path
    member: str | None = None  # of a zip

    def __str__(self) -> str:
        return f"{self.file}/{self.member}" if self.member else str(self.file)

    @property
    def digest(self) -> str:
        content = file_digest(self.file)
        return digest([content, self.member]) if self.member else content

    @contextmanager
    def open(self) -> Iterator[Any]:
        """Yield a binary stream that can `peek`."""
        try:
            with ExitStack() as stack:
                stream: Any = stack.enter_context(self.file.open("rb"))
                if self.member:
                    with _opening_zip(self):
                        archive = stack.enter_context(zipfile.ZipFile(stream))
                        stream = stack.enter_context(archive.open(self.member))
                if stream.peek(2)[:2] == _GZIP:
                    stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
                yield stream
        except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise InputError(f"{self} is damaged or cut short: {error}") from None


@contextmanager
def _opening_zip(name: Packed | Path) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # a password, or a compression that Python lacks
        raise InputError(f"cannot unpack {name}: {error}") from None
    except (zipfile.BadZipFile, OSError, ValueError) as error:
        raise InputError(f"{name} is damaged or cut short: {error}") from None


def locate(path: Path) -> Packed:
    """Resolve `FILE`, `ARCHIVE.zip` with one member, or `ARCHIVE.zip/MEMBER`."""
    file = next((p for p in (path, *path.parents) if p.is_file()), None)
    members = None if file is None else zip_members(file)
    if file is None or (members is None and file != path):
        raise InputError(f"the file {path} does not exist")
    if members is None:
        return Packed(file)
    wanted = members if file == path else [path.relative_to(file).as_posix()]
    if len(wanted) != 1 or wanted[0] not in members:
        raise InputError(
            f"name one file of {file}, as in {file}/FILE; it holds {', '.join(members) or 'none'}"
        )
    return Packed(file, wanted[0])


def zip_members(file: Path) -> list[str] | None:
    """The files in a zip, without folders and macOS's extras; None if it is no zip."""
    with file.open("rb") as stream:
        if stream.read(len(_ZIP)) != _ZIP:
            return None
    with _opening_zip(file), zipfile.ZipFile(file) as archive:
        names = archive.namelist()
    return [name for name in names if not name.endswith("/") and not name.startswith("__MACOSX")]
