"""List the files of a source, with those below its folders, and name them and their outputs."""

import logging
import os
import re
import reprlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias
from urllib.parse import quote

from elit_bert.corpus.lines import STANDARD_STREAM, suffix_of
from elit_bert.corpus.sentence import Sentence
from elit_bert.errors import InputError

log = logging.getLogger(__name__)

# Files with such names belong to other programs: we neither write corpora to them, nor find any.
FOREIGN_SUFFIXES = {
    *(".pdf", ".png", ".jpg", ".jpeg", ".gif", ".eps", ".ps", ".tif", ".tiff", ".webp", ".bmp"),
    *(".tex", ".svg", ".html", ".htm", ".xml", ".json", ".doc", ".docx", ".odt", ".rtf"),
    *(".xls", ".xlsx", ".ods", ".parquet", ".spacy", ".zip", ".bz2", ".xz", ".zst"),
    *(".epub", ".mp3", ".mp4", ".wav", ".py", ".ipynb", ".r", ".rmd", ".rproj", ".sh"),
}
# Hidden files, what systems and editors leave behind, and notes about the folder itself.
_NOT_CONTENT = re.compile(r"\..*|~\$.*|.*~|__MACOSX|Thumbs\.db|desktop\.ini", re.I | re.S)
_NOTES = re.compile(r"readme([._-].*)?|(licen[cs]e|copying|manifest)(\.\w+)?", re.I)
_NAMES_SHOWN = 5


@dataclass(frozen=True, slots=True)
class InputFile:
    """A file to read, with what the rest of the input decides about it."""

    path: str
    name: str  # of its document: the path within the only folder, or else as the user gave it
    id_prefix: str  # of its sentences' ids; empty for a pipe
    is_one_of_several: bool = False
    is_from_folder: bool = False
    format: str | None = None  # if it has been found to hold raw text or documents

    def __fspath__(self) -> str:
        return self.path


PathLike: TypeAlias = str | Path
# A file (`-` is standard input) or a folder, or any mix of those, Sentences and lists of words.
Source: TypeAlias = PathLike | Iterable[PathLike | InputFile | Sentence | Sequence[str]]


def source_items(source: Source) -> Iterable[PathLike | InputFile | Sentence | Sequence[str]]:
    """Return the files, sentences and lists of words that a source consists of."""
    if isinstance(source, str | Path | Sentence):
        return [source]
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise InputError(
            f"expected a file's name, or a list of files or sentences, not {reprlib.repr(source)}"
        )
    return source


def source_paths(source: Source) -> list[Path]:
    """Return a source's files, or [] if it holds anything else. An iterator is left unread."""
    items = [source] if isinstance(source, str | Path) else source
    if not isinstance(items, Sequence):
        return []
    paths = [Path(item) for item in items if isinstance(item, str | Path | InputFile)]
    return paths if len(paths) == len(items) else []


def with_folders_listed(source: Source) -> Source:
    """Return a source of corpora with each folder replaced by the files below it."""
    if not any(map(is_folder, paths := source_paths(source))):
        return source
    given = last_parts(source)
    return [file for path in paths for file in input_files(path, given)]


def input_files(
    path: PathLike, given: Counter[str], skipped: Path | None = None
) -> list[InputFile]:
    """Return the file that a user named, or those below a folder.

    Args:
        path: The file or folder.
        given: The last parts of all the paths that the user named, if those are known. Among
            several, a folder's own path is part of each document's name.
        skipped: A folder within it that is left out.
    """
    are_several = given.total() > 1
    if is_folder(path):
        start = 0 if are_several else len(os.path.join(Path(path), ""))
        names = ((file, _as_text(file[start:])) for file in files_below(Path(path), skipped))
        return [InputFile(file, name, _id_prefix(name), True, True) for file, name in names]
    name, last = _as_text(str(path)), Path(path).name
    is_pipe = path == STANDARD_STREAM or not os.path.isfile(path)
    prefix = "" if is_pipe else _id_prefix(_as_text(last) if given[last] == 1 else name)
    return [InputFile(str(path), name, prefix, are_several)]


def last_parts(source: Source) -> Counter[str]:
    """Count the names of a `source`'s files and folders, without the folders that they lie in."""
    return Counter(path.name for path in source_paths(source))


def _id_prefix(name: str) -> str:
    """Turn a file's name into the start of a `sent_id`, where UD allows no space or slash."""
    escaped = re.sub(r"[\s%:]", lambda match: quote(match[0]), name)
    return escaped.lstrip("/").replace("/", ":") + "-"


def named_after(file: InputFile, sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    """Make a corpus that was found in a folder a document, where it names none itself."""
    for sentence in sentences:
        if file.is_from_folder and sentence.document is None:
            sentence.document = file.name
        yield sentence


def is_folder(path: object) -> bool:
    """Say whether an entry of a source is a folder."""
    return isinstance(path, str | Path) and path != STANDARD_STREAM and os.path.isdir(path)


def _as_text(path: str) -> str:
    """Spell a path alike on every system, and escape the bytes in it that are not text."""
    return path.replace(os.sep, "/").encode(errors="backslashreplace").decode()


def files_below(folder: str | Path, skipped: Path | None = None) -> list[str]:
    """List the files in a folder and all below it that may hold text, in the order of their names.

    Args:
        folder: The folder. Links in it are followed.
        skipped: A folder within it that is left out.
    """
    files, others = list[str](), list[str]()
    for file in _walk(str(folder), {os.path.realpath(skipped)} if skipped else set()):
        is_foreign = suffix_of(file) in FOREIGN_SUFFIXES - {".json"}
        is_other = is_foreign or _NOTES.fullmatch(os.path.basename(file))
        (others if is_other or not os.path.isfile(file) else files).append(file)
    warn_of_left_out(others, "are not plain text, or only describe the folder,")
    if not files:
        raise InputError(f"the folder {folder} has no files of text")
    return files


def _walk(folder: str, visited: set[str]) -> Iterator[str]:
    visited.add(os.path.realpath(folder))
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from None
    for path in (os.path.join(folder, n) for n in names if not _NOT_CONTENT.fullmatch(n)):
        if not os.path.isdir(path):
            yield path
        elif os.path.realpath(path) not in visited:
            yield from _walk(path, visited)


def warn_of_left_out(files: Sequence[str], reason: str) -> None:
    """Name the first of a folder's `files` that are not read, for a `reason` in the plural."""
    if files:
        more = f" and {len(files) - _NAMES_SHOWN:,} more" if len(files) > _NAMES_SHOWN else ""
        listed = ", ".join(files[:_NAMES_SHOWN]) + more
        log.warning("files that %s are left out unless they are named: %s", reason, listed)


def output_names(files: Sequence[InputFile], given: Sequence[Path], suffix: str) -> list[str]:
    """Return each file's path in `--out-dir`, which mirrors the folders.

    Args:
        files: The files to read.
        given: The files and folders that the user named. If all are files and their names differ,
            the outputs lie side by side.
        suffix: What each output's name ends in.
    """
    if missing := next((file for file in files if not os.path.isfile(file)), None):
        raise InputError(f"--out-dir takes files and folders, and {missing.path} is neither")
    stems = [os.path.splitext(os.path.abspath(file).removesuffix(".gz"))[0] for file in files]
    names = list(map(os.path.basename, stems))
    if any(map(is_folder, given)) or len(set(names)) < len(names):
        top = os.path.commonpath([os.path.abspath(p if is_folder(p) else p.parent) for p in given])
        names = [os.path.relpath(stem, top) for stem in stems]
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        clashing = " and ".join(f.path for f, n in zip(files, names, strict=True) if n == name)
        raise InputError(f"{clashing} would both be written to {name}{suffix}; rename one")
    return [name + suffix for name in names]
