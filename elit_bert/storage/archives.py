"""Read files within containers: gzip, zip, and PyTorch's files. Only a model's zip is unpacked.

A PyTorch file is a pickle, which may name any function to call. Here a name resolves only to one of
the harmless stand-ins in `_STAND_INS`, and any other is refused, so no code from the file runs.
"""

import gzip
import math
import pickle
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path, PureWindowsPath
from typing import IO, Any, NamedTuple

import numpy as np
from ml_dtypes import bfloat16

from elit_bert.errors import InputError
from elit_bert.storage.files import cache_folder, digest, explaining_cache, file_digest

_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"

# The limits of a zip that is unpacked. Weights hardly compress, and text by about ten to one.
_MAX_MEMBERS, _MAX_UNPACKED_BYTES = 10_000, 50_000_000_000
_MAX_GROWTH, _ALWAYS_UNPACKED_BYTES = 100, 100_000_000

_OLD_MAGIC = 0x1950A86A20F9469CFC6C
_COUNT_BYTES = 8

_STORAGE_TYPES = {
    "Float": "<f4",
    "Double": "<f8",
    "Half": "<f2",
    "BFloat16": np.dtype(bfloat16).name,
    "Long": "<i8",
    "Int": "<i4",
    "Byte": "u1",
    "Bool": "?",
}


class Packed(NamedTuple):
    """A file that is plain or gzipped, and may be a member of a zip."""

    file: Path
    member: str | None = None  # of a zip

    def __str__(self) -> str:
        return f"{self.file}/{self.member}" if self.member else str(self.file)

    @property
    def digest(self) -> str:
        """A hash of its content, for the cache."""
        content = file_digest(self.file)
        return digest([content, self.member]) if self.member else content

    @contextmanager
    def open(self, gunzip: bool = True) -> Iterator[Any]:
        """Yield a binary stream that can `peek`. Without `gunzip`, a gzipped file stays so."""
        try:
            with ExitStack() as stack:
                stream: Any = stack.enter_context(self.file.open("rb"))
                if self.member:
                    with _opening_zip(self):
                        archive = stack.enter_context(zipfile.ZipFile(stream))
                        stream = stack.enter_context(archive.open(self.member))
                if gunzip and stream.peek(2)[:2] == _GZIP:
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
    """List the files in a zip, without folders and macOS's extras. Return None for no zip."""
    with file.open("rb") as stream:
        if stream.read(len(_ZIP)) != _ZIP:
            return None
    with _opening_zip(file), zipfile.ZipFile(file) as archive:
        names = archive.namelist()
    files = (name for name in names if not name.endswith(("/", "\\")))
    return [name for name in files if not name.startswith("__MACOSX")]


def unpack(file: Path) -> Path:
    """Unpack a zip into the cache, unless that was done before, and return its folder there.

    Args:
        file: The zip. It is refused if it is too large, or if a name in it leads out of the folder.
    """
    folder = cache_folder("unpacked", file_digest(file))
    if folder.is_dir():
        return folder
    if (names := zip_members(file)) is None:
        raise InputError(f"{file} is not a zip file; was its download complete?")
    with zipfile.ZipFile(file) as archive:
        _check_members(file, archive.infolist())
    with explaining_cache(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".partial", ".", folder.parent) as scratch:
            (partial := Path(scratch, folder.name)).mkdir()
            for name in names:  # A link becomes a plain file, and none outgrows its stated size.
                member, target = Packed(file, name), partial.joinpath(*PureWindowsPath(name).parts)
                target.parent.mkdir(parents=True, exist_ok=True)
                with member.open(gunzip=False) as content, target.open("wb") as written:
                    shutil.copyfileobj(content, written)
            try:
                partial.rename(folder)
            except OSError:
                if not folder.is_dir():  # Otherwise another process has just unpacked it.
                    raise
    return folder


def _check_members(file: Path, members: Sequence[zipfile.ZipInfo]) -> None:
    for member in members:
        # Python bounds what one step of decompression yields only for these two methods.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{file} has an unusual compression; unpack it, and name the folder")
        path = PureWindowsPath(member.filename)  # It reads both kinds of separator.
        if path.anchor or ".." in path.parts or ":" in member.filename:
            raise InputError(f"{file} has {member.filename!r}, which would lie outside its folder")
    if len(members) > _MAX_MEMBERS:
        raise InputError(f"{file} has {len(members):,} files, and the limit is {_MAX_MEMBERS:,}")
    most = min(_MAX_UNPACKED_BYTES, max(_ALWAYS_UNPACKED_BYTES, _MAX_GROWTH * file.stat().st_size))
    if (size := sum(member.file_size for member in members)) > most:
        raise InputError(
            f"{file} would unpack to {size:,} bytes; the limit for a zip of its size is {most:,}"
        )


class PickledObject:
    """Stands in for an object of Flair's; unpickling sets its attributes."""


class _Mapping(dict[Any, Any]):
    """A dict that also takes the attributes which PyTorch sets on a state dictionary."""


def _tensor(
    storage: np.ndarray, offset: int, shape: Sequence[int], strides: Sequence[int], *_: object
) -> np.ndarray:
    if math.prod(shape) > storage.size:
        raise ValueError("a tensor is larger than its storage")
    step = storage.itemsize  # NumPy checks that the view stays inside the buffer.
    return np.ndarray(shape, storage.dtype, storage, offset * step, [s * step for s in strides])


_STAND_INS: dict[str, Any] = {
    "collections.OrderedDict": _Mapping,
    "collections.defaultdict": lambda *_: {},
    "__builtin__.long": None,  # the default of such a defaultdict
    "builtins.int": None,
    "__builtin__.bytes": lambda: b"",
    "_codecs.encode": lambda text, _: text.encode("latin-1"),  # how protocol 2 spells bytes
    "flair.data.Dictionary": PickledObject,
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_parameter": lambda data, *_: data,
    **{
        f"{module}.{kind}Storage": dtype
        for module in ("torch", "torch.cuda")
        for kind, dtype in _STORAGE_TYPES.items()
    },
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: IO[bytes], storage: Callable[[str, str, int], np.ndarray]) -> None:
        super().__init__(stream)
        self._storage = storage

    def find_class(self, module: str, name: str) -> Any:
        if (full := f"{module}.{name}") not in _STAND_INS:
            raise pickle.UnpicklingError(f"it asks for {full}, and no code from a file is run")
        return _STAND_INS[full]

    def persistent_load(self, identifier: Any) -> np.ndarray:
        _, dtype, key, _device, count, *view = identifier
        if dtype not in _STORAGE_TYPES.values():
            raise pickle.UnpicklingError("a tensor has an unknown type")
        storage = self._storage(key, dtype, count)
        if view and view[0]:  # The old form can describe a part of a storage.
            _, offset, length = view[0]
            return storage[offset : offset + length]
        return storage


def read_torch_file(path: Path) -> Any:
    """Return what `torch.save` wrote, in its old or its zip form, with NumPy arrays as tensors."""
    members = zip_members(path)
    try:
        return _read_old(path) if members is None else _read_zip(path, members)
    except Exception as error:  # A damaged pickle can fail in nearly any way.
        raise InputError(f"cannot read {path} as a PyTorch file: {error}") from None


def _read_zip(path: Path, members: Sequence[str]) -> Any:
    if not (main := next((name for name in members if name.endswith("/data.pkl")), None)):
        raise ValueError("the archive has no data.pkl")
    with zipfile.ZipFile(path) as archive, archive.open(main) as stream:
        storages: dict[str, np.ndarray] = {}

        def storage(key: str, dtype: str, count: int) -> np.ndarray:
            if key not in storages:
                content = archive.read(f"{main.removesuffix('.pkl')}/{key}")
                storages[key] = np.frombuffer(content, dtype, count)
            return storages[key]

        return _Unpickler(stream, storage).load()


def _read_old(path: Path) -> Any:
    """Read the old form: five pickles, then the bytes of the storages that the tensors view."""
    storages: dict[str, np.ndarray] = {}

    def storage(key: str, dtype: str, count: int) -> np.ndarray:
        if count > path.stat().st_size:
            raise ValueError("it is cut short")
        return storages.setdefault(key, np.zeros(count, dtype))

    with path.open("rb") as stream:
        if stream.peek(1)[:1] != pickle.PROTO or _Unpickler(stream, storage).load() != _OLD_MAGIC:
            raise ValueError("it does not begin like one")
        _version, _system, value, keys = (_Unpickler(stream, storage).load() for _ in range(4))
        if sorted(keys) != sorted(storages):
            raise ValueError("some tensors have no content")
        for key in keys:
            stream.read(_COUNT_BYTES)
            if stream.readinto(storages[key].view(np.uint8).data) != storages[key].nbytes:
                raise ValueError("it is cut short")
    return value
