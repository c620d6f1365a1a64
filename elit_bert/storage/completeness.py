"""Whether a file reaches the end that its own format marks."""

from pathlib import Path

from elit_bert.errors import InputError
from elit_bert.storage.archives import Packed, zip_members
from elit_bert.storage.torch_file import read_torch_file


def is_complete(path: Path, suffix: str) -> bool:
    """`suffix` names the format. One that marks no end cannot be shown to be complete."""
    try:
        if suffix in (".zip", ".whl"):
            return zip_members(path) is not None
        if suffix == ".gz":
            return _unpacked_size(path) > 1  # A shorter start is not even recognised as gzip.
        if suffix == ".pt":
            return read_torch_file(path) is not None
    except InputError:
        pass
    return False


def _unpacked_size(path: Path) -> int:
    size = 0
    with Packed(path).open() as stream:
        while block := stream.read(1 << 20):
            size += len(block)
    return size
