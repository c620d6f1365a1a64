"""Write sentences: choose the format, render them, and warn of what the format loses."""

import gzip
import io
import logging
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from elit_bert.console import visible
from elit_bert.corpus.columns import COLUMN_NAMES, SPAN_COLUMNS
from elit_bert.corpus.formats import conllu_plus, shared_tasks
from elit_bert.corpus.formats.table import (
    FORMATS,
    OUTPUT_FORMATS,
    check_format_name,
    format_named_by,
)
from elit_bert.corpus.formats.tagged_text import SPACE
from elit_bert.corpus.formats.word_rows import layout_of
from elit_bert.corpus.lines import STANDARD_STREAM, suffix_of
from elit_bert.corpus.output_files import refuse_foreign_suffix
from elit_bert.corpus.provenance import (
    PROVENANCE,
    Steps,
    common_steps,
    filled_columns,
    new_document_comment,
    note_comment,
    write_note_beside,
)
from elit_bert.corpus.sentence import BLANK, Edge, PredictionStep, Sentence, with_named_span_column
from elit_bert.corpus.validation import Validator
from elit_bert.errors import InputError
from elit_bert.storage.files import atomic_path

log = logging.getLogger(__name__)


_CONTROL = re.compile("[\\t\\n\\r\\0]")


def write_corpus(
    sentences: Iterable[Sentence],
    path: str | Path,
    format: str | None = None,
    has_header: bool = True,
) -> None:
    """Write sentences to a file, atomically, or to standard output (`-`).

    Without `format`, the file's name and the first sentence choose one. A shard after the first is
    written without `has_header`.
    """
    check_output(path, format)
    note = FileNote()

    def texts() -> Iterator[str]:  # Nothing is read before the output is known to be writable.
        chosen, every = choose_format(sentences, path, format)
        yield from render_corpus(note.collecting(every, chosen), chosen, has_header=has_header)

    write_texts(map(_for_terminal, texts()) if is_terminal(path) else texts(), path)
    if path != STANDARD_STREAM:
        write_note_beside(Path(path), note.steps)


def check_output(path: str | Path, format: str | None) -> None:
    """Refuse an unknown format, and a file's name that promises something else than a corpus."""
    check_format_name(format, OUTPUT_FORMATS)
    if format is None:
        refuse_foreign_suffix(path, ".conllu, .csv or .jsonl, or choose a format with --to")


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
    held = FORMATS[_written_format(format)].columns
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


def write_texts(texts: Iterable[str], path: str | Path) -> None:
    """Write UTF-8 to a file, atomically, or to standard output (`-`) as the texts arrive."""
    if path == STANDARD_STREAM:
        for text in texts:
            _print(text)
        return
    open_output = gzip.open if str(path).endswith(".gz") else open
    with atomic_path(Path(path)) as partial, open_output(partial, "wb") as output:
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


def _written_format(name: str) -> str:
    """Return the format that a name stands for in writing, where `sdp` means SDP 2015."""
    return "sdp2015" if name == "sdp" else name


def needs_note_beside(format: str | None) -> bool:
    """Say whether a format can be scored, but has no room to note which columns were predicted."""
    kind = FORMATS.get(_written_format(format or ""))
    return bool(kind and kind.read and kind.columns and kind.comments != "any")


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
            yield replace(_with_conllu_comments(sentence), format="conllu")


def _with_span_columns(sentence: Sentence, predicted: set[str]) -> Sentence:
    """Give a column file's sentence a column for each predicted kind of span."""
    is_tagged = any(token.tags for token in sentence)
    if sentence.format == "two-column" and len(predicted) == 1 and not is_tagged:
        return sentence
    layout = conllu_plus.widened(layout_of(sentence, sentence.format), predicted)
    return replace(sentence, format="columns", layout=layout)


# Rendering


def render_corpus(
    sentences: Iterable[Sentence],
    format: str | None = None,
    written: int = 0,
    has_header: bool = True,
    validates: bool = True,
) -> Iterator[str]:
    """Yield each sentence as text, by default in the format that the first was read from.

    `written` sentences are in the file already. A shard after the first has no header.
    """
    format = format and _written_format(format)
    lost: set[str] = set()
    split_token = ""
    validator = Validator()
    header: str | None = None
    needs_header = has_header and not written
    for sentence in _numbered(sentences, written):
        format = format or sentence.format
        if not sentence.tokens:
            lost.add("sentences without words")
            continue
        kind = FORMATS[format]
        header = kind.header(sentence) if header is None else header
        if kind.header(sentence) != header:
            raise InputError(
                f"{sentence.describe()} has other columns than those before it; "
                "write it to a file of its own, or pass --to conllu"
            )
        if format != "jsonl":
            _check_cells(sentence)
        sentence = _with_tree_as_graph(sentence, format)
        if kind.comments == "any":
            sentence = _with_conllu_comments(sentence)
        if sentence.steps and kind.comments in ("any", "within"):
            comments = [*sentence.comments, note_comment(sentence.steps)]
            sentence = replace(sentence, comments=comments)
        lost |= _losses(sentence, format)
        split_token = split_token or _lost_multiword_token(sentence, format)
        if format == "conllu" and validates:
            validator.warn(sentence)
        yield (header if needs_header else "") + _render(sentence, format)
        needs_header = False
    if needs_header and format and (header := FORMATS[format].header(None)):
        yield header
    if listed := ", ".join(filter(None, [*sorted(lost), split_token])):
        log.warning("every word is written, but %s has no place for %s", format, listed)


def _numbered(sentences: Iterable[Sentence], written: int) -> Iterator[Sentence]:
    """Number the sentences, keeping their own numbers while those rise, so that no id repeats."""
    last: tuple[int, ...] = ()
    for sentence in sentences:
        if sentence.number <= last:
            number = (*last[:-1], last[-1] + 1) if last else (written + 1,)
            sentence = replace(sentence, number=number)
        last = sentence.number
        yield sentence


def _render(sentence: Sentence, format: str) -> str:
    kind = FORMATS[format]
    assert kind.render
    starts = sentence.document_start if kind.has_document_starts else ()
    lines = [*starts, *_comment_lines(sentence, format), *kind.render(sentence)]
    return "\n".join(lines) + ("\n\n" if kind.has_blank_lines else "\n")


def _with_conllu_comments(sentence: Sentence) -> Sentence:
    """Add the comments that CoNLL-U requires, unless the sentence was read from it."""
    if sentence.source and FORMATS[sentence.format].comments == "any":
        return sentence
    comments = list(sentence.comments)
    if sentence.document_start and sentence.document is not None:
        comments.insert(0, new_document_comment(sentence.document))
    if sentence.comment("sent_id") is None:
        comments.append(f"# sent_id = {'-'.join(map(str, sentence.number))}")
    if sentence.comment("text") is None:
        comments.append(f"# text = {sentence.text}")
    return replace(sentence, comments=comments, document_start=())


def _comment_lines(sentence: Sentence, format: str) -> list[str]:
    style = FORMATS[format].comments
    if style == "within":
        return []
    comments = sentence.comments
    if not _keeps_comments(sentence, format):
        comments = list(
            filter(PROVENANCE.fullmatch, comments if sentence.comment("doc_id") else ())
        )
        if style == "identifier":
            comments.insert(0, shared_tasks.sdp_identifier(sentence.number))
    return shared_tasks.render_sdp_comments(comments) if style == "identifier" else comments


def _check_cells(sentence: Sentence) -> None:
    """Refuse values that would break a file, which a sentence made in Python may have."""
    for number, t in enumerate(sentence, start=1):
        cells = (t.form, t.lemma, t.upos, t.xpos, t.feats, t.deprel, t.misc)
        if not all(cells) or _CONTROL.search("".join(cells)):
            raise InputError(
                f"{sentence.describe()} cannot be written: word {number} has an empty value, "
                "or one with a tab or a line break"
            )


def _with_tree_as_graph(sentence: Sentence, format: str) -> Sentence:
    """Turn the tree into the graph, if the format holds only graphs and there is none."""
    if FORMATS[format].columns & {"head", "edges"} != {"edges"} or sentence.has_graph:
        return sentence
    sentence = sentence.copy()
    for token in sentence:
        if token.head is not None:
            token.edges = (Edge(token.head, token.deprel),)
            token.head, token.deprel = None, BLANK
    return sentence


def _keeps_comments(sentence: Sentence, format: str) -> bool:
    """Say whether the format can hold the comments of this sentence's own format."""
    style = FORMATS[format].comments
    if style in ("identifier", "own"):
        return FORMATS[sentence.format].comments == style
    return style != "none"


def _losses(sentence: Sentence, format: str) -> set[str]:
    """Name what the sentence has, but the format has no place for."""
    kind, columns = FORMATS[format], FORMATS[format].held_columns(sentence)
    losses = {
        name
        for column, name in COLUMN_NAMES.items()
        if column not in (*columns, *SPAN_COLUMNS) and any(t.has(column) for t in sentence)
    }
    if "xpos" in columns and not any(t.has("xpos") and t.has("upos") for t in sentence):
        losses.discard(COLUMN_NAMES["upos"])  # UPOS fills the one tag column.
    if sentence.layout and "MISC" not in sentence.layout.names:
        losses.discard(COLUMN_NAMES["misc"])  # It holds only the spacing that reading inferred.
    if kind.has_a_sentence_a_line and SPACE.search("".join(sentence.forms)):
        losses.add("spaces within words, which become underscores")
    if kind.has_one_label_a_pair and any(
        len({e.head for e in t.word_edges}) < len(t.word_edges) for t in sentence
    ):
        losses.add("second labels between the same two words")
    if not kind.has_extra_rows and any(row.is_empty_node for row in sentence.extra_rows):
        losses.add("empty nodes")
    if not (_keeps_comments(sentence, format) or all(map(PROVENANCE.fullmatch, sentence.comments))):
        losses.add("comments")
    names_documents = kind.has_document_starts or kind.comments in ("any", "within")
    if sentence.document_start and not names_documents:
        losses.add("the starts of documents")
    return losses


def _lost_multiword_token(sentence: Sentence, format: str) -> str:
    """Describe the first multiword token that the format loses, or return "".

    Where words have offsets, those show that "do" and "n't" are one token, so nothing is lost.
    """
    kind = FORMATS[format]
    if kind.has_extra_rows or not sentence.extra_rows:
        return ""
    for token in sentence.surface():
        words = [sentence[index].form for index in token.words]
        if len(words) > 1 and not (kind.has_offsets and "".join(words) == token.form):
            return f'multiword tokens ("{token.form}" is written as "{" ".join(words)}")'
    return ""
