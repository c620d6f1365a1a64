"""Turn sentences into the text of a format, and warn of what the format loses."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from operator import attrgetter
from tempfile import TemporaryFile
from typing import Any

from elit_bert.corpus.columns import COLUMN_NAMES, SPAN_COLUMNS
from elit_bert.corpus.formats import shared_tasks
from elit_bert.corpus.formats.table import (
    FORMATS,
    is_word_table,
)
from elit_bert.corpus.formats.tagged_text import SPACE
from elit_bert.corpus.provenance import (
    PROVENANCE,
    OriginComments,
    filled_columns,
    new_document_comment,
    note_comment,
)
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.validation import Validator
from elit_bert.corpus.words import BLANK, Edge
from elit_bert.errors import InputError

log = logging.getLogger(__name__)

_CONTROL = re.compile("[\\t\\n\\r\\0]")
_cells_of = attrgetter("form", "lemma", "upos", "xpos", "feats", "deprel", "misc")


def written_format(name: str) -> str:
    """Return the format that a name stands for in writing, where `sdp` means SDP 2015."""
    return "sdp2015" if name == "sdp" else name


def render_corpus(
    sentences: Iterable[Sentence],
    format: str | None = None,
    written: int = 0,
    has_header: bool = True,
    validates: bool = True,
    fields: Sequence[str] | None = None,
) -> Iterator[str]:
    """Yield each sentence as text.

    Args:
        sentences: The sentences.
        format: By default, the format that the first was read from.
        written: How many sentences are in the file already.
        has_header: False for a shard after the first.
        validates: Whether to warn of CoNLL-U that UD's validator would refuse.
        fields: The names of all the sentences' metadata, for the header of a word table. Without
            them, nothing of such a table is yielded until the last sentence has been seen.
    """
    needs_header = has_header and not written
    format = format and written_format(format)
    prepared = _prepared(numbered(sentences, written), format, not needs_header, validates)
    if format and fields is None and is_word_table(format):
        yield from _table_of_unknown_fields((each for each, _ in prepared), format, needs_header)
        return
    header: str | None = None
    for sentence, chosen in prepared:
        if is_word_table(chosen):
            sentence = _with_fields(sentence, fields or ())
        header = FORMATS[chosen].header(sentence) if header is None else header
        if FORMATS[chosen].header(sentence) != header:
            remedy = "a file with -o" if is_word_table(chosen) else "a file of its own"
            raise InputError(
                f"{sentence.describe()} has other columns than those before it; "
                f"write it to {remedy}, or pass --to conllu"
            )
        yield (header if needs_header else "") + _render(sentence, chosen)
        needs_header = False
    if needs_header and format and (header := FORMATS[format].header(None)):
        yield header


def _prepared(
    sentences: Iterable[Sentence], format: str | None, continues_file: bool, validates: bool
) -> Iterator[tuple[Sentence, str]]:
    """Yield each sentence, checked and with the comments that it needs, and the file's format."""
    lost: set[str] = set()
    split_token = ""
    validator, origins = Validator(), OriginComments(continues_file)
    for sentence in sentences:
        format = format or sentence.format
        if not sentence.tokens:
            lost.add("sentences without words")
            continue
        kind = FORMATS[format]
        if format != "jsonl":
            _check_cells(sentence)
        sentence = _with_tree_as_graph(sentence, format)
        if kind.comments == "any":
            sentence = origins.completed(with_conllu_comments(sentence))
        if sentence.steps and kind.comments in ("any", "within"):
            comments = [*sentence.comments, note_comment(sentence.steps)]
            sentence = replace(sentence, comments=comments)
        lost |= _losses(sentence, format)
        split_token = split_token or _lost_multiword_token(sentence, format)
        if format == "conllu" and validates:
            validator.warn(sentence)
        yield sentence, format
    if listed := ", ".join(filter(None, [*sorted(lost), split_token])):
        log.warning("every word is written, but %s has no place for %s", format, listed)


def _table_of_unknown_fields(
    sentences: Iterable[Sentence], format: str, has_header: bool
) -> Iterator[str]:
    """Keep a word table's rows in a temporary file, since the last may bring a further column."""
    kind, fields = FORMATS[format], dict[str, str]()
    assert kind.render
    with TemporaryFile("w+", encoding="ascii") as waiting:
        for sentence in sentences:
            fields |= sentence.metadata
            rows = kind.render(_with_fields(sentence, fields))
            print(json.dumps([rows, len(fields)]), file=waiting)
        if has_header:
            yield kind.header(Sentence([], metadata=fields))
        waiting.seek(0)
        for rows, filled in map(json.loads, waiting):
            yield "".join(f"{row}{kind.empty_cell * (len(fields) - filled)}\n" for row in rows)


def _with_fields(sentence: Sentence, fields: Iterable[str]) -> Sentence:
    """Put a sentence's metadata in the order of a table's columns, with None for what it lacks."""
    metadata: dict[str, Any] = dict.fromkeys(fields) | sentence.metadata
    return replace(sentence, metadata=metadata) if metadata else sentence


def numbered(sentences: Iterable[Sentence], written: int) -> Iterator[Sentence]:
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


def with_conllu_comments(sentence: Sentence) -> Sentence:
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
    cells = list(chain.from_iterable(map(_cells_of, sentence)))
    if all(cells) and not _CONTROL.search("".join(cells)):
        return
    for number, of_word in enumerate(map(_cells_of, sentence), start=1):
        if not all(of_word) or _CONTROL.search("".join(of_word)):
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
    lost = filled_columns(sentence, COLUMN_NAMES.keys() - columns - SPAN_COLUMNS.keys())
    losses = {COLUMN_NAMES[column] for column in lost}
    if "upos" in lost and "xpos" in columns and not any(len(t.tags) == 2 for t in sentence):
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
    if sentence.metadata and kind.comments not in ("any", "within"):
        losses.add("metadata")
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
