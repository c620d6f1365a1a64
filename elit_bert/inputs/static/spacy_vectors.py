"""The word vectors of a spaCy pipeline, read from its folder or its wheel without spaCy."""

import io
import json
import zipfile
from pathlib import Path

import msgpack
import numpy as np

from elit_bert.errors import InputError
from elit_bert.inputs.static.vector_table import Index, TableWriter
from elit_bert.storage.archives import Packed, zip_members

_FILES = ("vectors", "key2row", "strings.json")
_MASK, _MULTIPLIER = (1 << 64) - 1, 0xC6A4A7935BD1E995


def find_spacy_files(path: Path) -> list[Packed] | None:
    """Return the table, the map from hashes to rows, and the words; None if this is no pipeline."""
    if path.is_dir():
        if not (found := sorted(path.rglob("vocab/key2row"))):
            return None
        if len(found) > 1:
            raise InputError(f"{path} holds several spaCy pipelines; name the folder of one")
        return [Packed(found[0].with_name(name)) for name in _FILES]
    members = zip_members(path) if path.is_file() else None
    if member := next((m for m in members or () if m.endswith("vocab/key2row")), None):
        return [Packed(path, member.removesuffix("key2row") + name) for name in _FILES]
    return None


def convert_spacy(files: list[Packed], table: TableWriter) -> Index:
    try:
        vectors, key_rows, strings = map(_content, files)
        values = np.load(io.BytesIO(vectors))  # [rows, size]; many words share a row
        row_of = msgpack.unpackb(key_rows, strict_map_key=False)
        keys = {word: _hash(word) for word in json.loads(strings)}
        rows = {word: int(row_of[key]) for word, key in keys.items() if key in row_of}
    except (OSError, ValueError, TypeError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read the spaCy vectors {files[0]}: {error}") from None
    if not rows or values.ndim != 2 or max(rows.values()) >= len(values):
        raise InputError(f"{files[0]} has no word vectors; use a pipeline that ends in md or lg")
    table.add(values)
    return Index(list(rows), list(rows.values()))


def _content(file: Packed) -> bytes:
    with file.open() as stream:
        return bytes(stream.read())


def _hash(word: str) -> int:
    """spaCy's key for a string: MurmurHash64A with seed 1, which its package hides from Python."""
    data = word.encode(errors="replace")
    value = 1 ^ (len(data) * _MULTIPLIER & _MASK)
    for start in range(0, len(data), 8):
        block = int.from_bytes(data[start : start + 8], "little")
        if start + 8 <= len(data):
            block = block * _MULTIPLIER & _MASK
            block = (block ^ block >> 47) * _MULTIPLIER & _MASK
        value = (value ^ block) * _MULTIPLIER & _MASK
    value = (value ^ value >> 47) * _MULTIPLIER & _MASK
    return value ^ value >> 47
