"""From bytes to numbered lines, and from lines to blocks of cells. All readers start here."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from elit_bert.errors import InputError

STANDARD_STREAM = "-"
# A file past these is of another kind, and reading on could fill the memory.
MAX_LINE_LENGTH, MAX_ROWS = 1_000_000, 100_000
_UNDECODABLE = "\udfff"  # A lone surrogate, which no valid text contains.
_MARK = "elit_bert.mark"
codecs.register_error(_MARK, lambda error: (_UNDECODABLE, error.end))
DOS_END = "\x1a"  # Old editors close a file with it.


class LineError(InputError):
    flag_hint = ""  # how --format or --encoding would help, in a command that has them


@contextmanager
def suggesting_flags() -> Iterator[None]:
    """For reading that the user's --format and --encoding govern."""
    try:
        yield
    except LineError as error:
        if not error.flag_hint:
            raise
        raise InputError(f"{error}; {error.flag_hint}") from None


class Line(NamedTuple):
    source: str
    number: int
    text: str
    dropped: int = 0  # tabs at its end

    def error(self, cause: str, flag_hint: str = "") -> InputError:
        error = LineError(f"{self.source}, line {self.number}: {cause}")
        error.flag_hint = flag_hint
        return error

    def cells(self) -> list[str]:
        if "\t" in self.text:
            return self.text.split("\t")
        return [cell for cell in self.text.split(" ") if cell]


class Block(NamedTuple):
    """The lines of one sentence."""

    comments: list[Line]
    rows: list[Line]


def read_lines(
    path: str | Path, encoding: str | None = None, is_bounded: bool = True, errors: str = _MARK
) -> Iterator[Line]:
    """Yield the lines of a file or of standard input (`-`), gzipped or not.

    Bytes that are not text are refused, unless `errors` names another of Python's handlers.
    """
    source = "standard input" if path == STANDARD_STREAM else str(path)
    with ExitStack() as stack:
        try:
            stream: Any = sys.stdin.buffer
            if path != STANDARD_STREAM:
                stream = stack.enter_context(open(path, "rb"))
            if stream.peek(2)[:2] == b"\x1f\x8b":
                stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
            yield from decode_lines(stream, source, encoding, is_bounded=is_bounded, errors=errors)
        except LookupError:
            raise InputError(f"--encoding {encoding} is not a known text encoding") from None
        except (OSError, EOFError, UnicodeError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"cannot read {source}: {cause}") from None


def decode_lines(
    stream: Any,
    source: str,
    encoding: str | None = None,
    remedy: str = "convert the file to UTF-8",
    is_bounded: bool = True,
    errors: str = _MARK,
) -> Iterator[Line]:
    """Yield the lines of a binary stream that can `peek`."""
    if encoding is None:
        is_utf16 = stream.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        encoding = "utf-16" if is_utf16 else "utf-8"
    # Marking bad bytes, rather than raising in a read-ahead block, finds their line.
    text_stream = io.TextIOWrapper(stream, encoding=encoding, errors=errors)
    read_line = partial(text_stream.readline, MAX_LINE_LENGTH + 1 if is_bounded else -1)
    try:
        for number, text in enumerate(iter(read_line, ""), start=1):
            # Joined files carry byte-order marks in the middle; spreadsheets pad with tabs.
            whole = text.lstrip("\ufeff").rstrip(DOS_END).removesuffix("\n")
            line = Line(source, number, kept := whole.rstrip("\t"), len(whole) - len(kept))
            if _UNDECODABLE in text or "\0" in text:
                hint = "or name its encoding with --encoding"
                raise line.error(f"this is not {encoding} text; {remedy}", hint)
            if is_bounded and len(text) > MAX_LINE_LENGTH and not text.endswith("\n"):
                raise line.error(f'"{text[:40]} ..." is over {MAX_LINE_LENGTH:,} characters long')
            yield line
    finally:
        if not stream.closed:
            text_stream.detach()  # Leaves the stream, which may be standard input, open.


def split_blocks(
    lines: Iterable[Line],
    is_bounded: bool = True,
    is_comment: Callable[[Line], bool] = lambda line: line.text.startswith("#"),
) -> Iterator[Block]:
    """Group lines into sentences. Comments that stand apart join the next sentence."""
    block = Block([], [])
    for line in lines:
        if not line.text.strip():
            if block.rows:
                yield block
                block = Block([], [])
        elif not is_comment(line):
            block.rows.append(line)
            if is_bounded and len(block.rows) > MAX_ROWS:
                raise block.rows[0].error(
                    f"the sentence that begins here has over {MAX_ROWS:,} lines; "
                    "are the blank lines between sentences missing?"
                )
        elif block.rows:
            raise line.error("a comment inside a sentence; is a blank line missing before it?")
        else:
            block.comments.append(line)
    if block.rows:
        yield block
    elif stray := [line for line in block.comments if not line.text.startswith("#SDP")]:
        raise stray[0].error("a comment with no sentence after it; is the file cut short?")
