"""Write sentences: choose the output's format, and send the rendered text to a file or a pipe."""

import gzip
import io
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path
from typing import Any

from elit_bert.console import visible
from elit_bert.corpus.columns import SPAN_COLUMNS
from elit_bert.corpus.contents import with_named_span_column
from elit_bert.corpus.formats import conllu_plus
from elit_bert.corpus.formats.table import (
    FORMATS,
    OUTPUT_FORMATS,
    check_format_name,
    format_named_by,
)
from elit_bert.corpus.formats.word_rows import layout_of
from elit_bert.corpus.lines import STANDARD_STREAM, source_name, suffix_of
from elit_bert.corpus.output_files import refuse_foreign_suffix
from elit_bert.corpus.provenance import (
    Steps,
    common_steps,
    filled_columns,
    write_note_beside,
)
from elit_bert.corpus.rendering import render_corpus, with_conllu_comments, written_format
from elit_bert.corpus.sentence import PredictionStep, Sentence
from elit_bert.errors import InputError, missing_package
from elit_bert.storage.files import atomic_path

log = logging.getLogger(__name__)


def write_corpus(
    sentences: Iterable[Sentence],
    path: str | Path,
    format: str | None = None,
    has_header: bool = True,
    fields: Sequence[str] | None = None,
) -> None:
    """Write sentences to a file, atomically, or to standard output (`-`).

    Without `format`, the file's name and the first sentence choose one. A shard after the first is
    written without `has_header`. `fields` names the sentences' metadata, if that is known.
    """
    check_output(path, format)
    note = FileNote()

    def texts() -> Iterator[str]:  # Nothing is read before the output is known to be writable.
        chosen, every = choose_format(sentences, path, format)
        every, known = note.collecting(every, chosen), fields
        if known is None and path == STANDARD_STREAM:
            every = chain(first := list(islice(every, 1)), every)
            if first and first[0].source == source_name(STANDARD_STREAM):
                known = list(first[0].metadata)  # A pipe may never end, so its first decides.
        yield from render_corpus(every, chosen, has_header=has_header, fields=known)

    rendered = map(_for_terminal, texts()) if is_terminal(path) else texts()
    write_texts(rendered, path, format or format_named_by(path))
    if path != STANDARD_STREAM:
        write_note_beside(Path(path), note.steps)


def check_output(path: str | Path, format: str | None) -> None:
    """Refuse an unknown format, and a file's name that promises something else than a corpus."""
    check_format_name(format, OUTPUT_FORMATS)
    if (format := format or format_named_by(path)) is None:
        refuse_foreign_suffix(path, ".conllu, .csv or .jsonl, or choose a format with --to")
    if format == "parquet" and path == STANDARD_STREAM:
        raise InputError("Parquet is not text; name a file for it, as in -o words.parquet")
    if format == "parquet" and not find_spec("pyarrow"):
        raise missing_package("pyarrow", "writing Parquet")


@dataclass
class FileNote:
    """Gathers which columns of a whole file were predicted, for a format without comments."""

    steps: Steps = ()

    def collecting(self, sentences: Iterable[Sentence], format: str | None) -> Iterator[Sentence]:
        """Yield the sentences, and gather their steps if `format` needs that."""
        for sentence in sentences:
            if format and sentence.steps and needs_note_beside(format):
                self.steps = common_steps(self.steps, _steps_as_written(sentence, format))
            yield sentence


def _steps_as_written(sentence: Sentence, format: str) -> Steps:
    """Return the sentence's steps, with each column named as the format will hold it.

    UPOS may go into a format's only tag column, and a tree into a format of graphs.
    """
    held = FORMATS[written_format(format)].columns
    moved = {
        old: new
        for old, new in (("upos", "xpos"), ("head", "edges"))
        if old not in held and new in held and not filled_columns(sentence, [new])
    }

    def renamed(columns: frozenset[str]) -> frozenset[str]:
        return frozenset(moved.get(column, column) for column in columns)

    return tuple(
        PredictionStep(renamed(step.predicted), renamed(step.read)) for step in sentence.steps
    )


def is_terminal(path: str | Path) -> bool:
    """Say whether the output is a terminal. A replaced `sys.stdout` may lack `isatty`."""
    return path == STANDARD_STREAM and getattr(sys.stdout, "isatty", bool)()


def _for_terminal(text: str) -> str:
    return visible(text.replace("\r\n", "\n"), keep="\t\n")


def write_texts(texts: Iterable[str], path: str | Path, format: str | None = None) -> None:
    """Write UTF-8 to a file, atomically, or to standard output (`-`) as the texts arrive.

    If they were rendered for a `format` that is not one of text, they are packed into it.
    """
    if path == STANDARD_STREAM:
        for text in texts:
            _print(text)
        return
    open_output: Any = gzip.open if str(path).endswith(".gz") else open
    with atomic_path(Path(path)) as partial, open_output(partial, "wb") as output:
        if format in FORMATS and (pack := FORMATS[format].pack):
            pack(texts, output)
        else:
            output.writelines(map(encode, texts))


def encode(text: str) -> bytes:
    """Encode as UTF-8, escaping any lone surrogate that a file's name or a word may hold."""
    return text.encode(errors="backslashreplace")


def _print(text: str) -> None:
    """Write to standard output: as UTF-8 bytes, or as text where it takes no bytes (notebooks)."""
    if not isinstance(sys.stdout, io.TextIOWrapper):
        print(text, end="")
        return
    sys.stdout.flush()  # What the caller has printed comes first.
    sys.stdout.buffer.write(encode(text))
    sys.stdout.buffer.flush()


# Choosing the format


def choose_format(
    sentences: Iterable[Sentence], path: str | Path, format: str | None
) -> tuple[str | None, Iterable[Sentence]]:
    """Return the output's format, and all the sentences, since this may read the first."""
    if format:
        return format, sentences
    rest = iter(sentences)
    first = next(rest, None)
    return output_format(path, first), () if first is None else chain([first], rest)


def fitting_format(path: str | Path, first: Sentence) -> str:
    """Return the format that the file's name asks for, or the first sentence's if that suits."""
    named = format_named_by(path)
    suits_own = suffix_of(path) in FORMATS[first.format].other_suffixes
    return named if named and not suits_own else first.format


def output_format(path: str | Path, first: Sentence | None) -> str | None:
    """Choose as `fitting_format` does, and warn if the file's name is not usual for the choice."""
    suffix, named = suffix_of(path), format_named_by(path)
    if first is None:
        return named
    if suffix and not named and suffix not in FORMATS[first.format].other_suffixes:
        log.warning(
            "%s is written as %s, since %s names no format; choose one with --to",
            path,
            first.format,
            suffix,
        )
    return fitting_format(path, first)


def needs_note_beside(format: str | None) -> bool:
    """Say whether a format can be scored, but has no room to note which columns were predicted."""
    kind = FORMATS.get(written_format(format or ""))
    return bool(kind and kind.read and kind.columns and kind.comments not in ("any", "within"))


def with_span_labels_kept(sentence: Sentence, predicted: set[str]) -> Sentence:
    """Prepare a two-column file's sentence for models that fill the columns `predicted`.

    Its span labels get a column of their own. There a model of spans replaces them, and other
    models keep them. Only a plain tagger treats them as its tags.
    """
    of_spans = [column for column in SPAN_COLUMNS if column in predicted]
    if not (of_spans or predicted > {"xpos"}):
        return sentence
    return with_named_span_column(sentence, of_spans[0] if of_spans else "ner")


def widen_output_format(
    sentences: Iterable[Sentence], predicted: set[str], asked: str | None
) -> Iterator[Sentence]:
    """Move sentences to CoNLL-U if their own format has no place for what was predicted.

    `asked` is the output's format, if the user has chosen one.
    """
    warned = False
    for sentence in sentences:
        if not (lacking := predicted - FORMATS[sentence.format].held_columns(sentence)):
            yield sentence
        elif sentence.format in ("two-column", "columns") and lacking <= SPAN_COLUMNS.keys():
            yield _with_span_columns(sentence, predicted)
        elif sentence.format == "conllu-plus" and sentence.layout:
            yield replace(sentence, layout=conllu_plus.widened(sentence.layout, predicted))
        elif asked not in (None, "conllu"):
            yield sentence
        else:
            if not (warned or asked or sentence.format == "tokenized"):
                log.warning(
                    "%s cannot hold all that is predicted, so the result is CoNLL-U%s",
                    sentence.format,
                    ", with the further columns in MISC"
                    if conllu_plus.further_names(sentence)
                    else "",
                )
                warned = True
            yield replace(with_conllu_comments(sentence), format="conllu")


def _with_span_columns(sentence: Sentence, predicted: set[str]) -> Sentence:
    """Give a column file's sentence a column for each predicted kind of span."""
    is_tagged = any(token.tags for token in sentence)
    if sentence.format == "two-column" and len(predicted) == 1 and not is_tagged:
        return sentence
    layout = conllu_plus.widened(layout_of(sentence, sentence.format), predicted)
    return replace(sentence, format="columns", layout=layout)
