"""Write sentences in any format, and say what the format cannot hold."""

import gzip
import logging
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from elit_bert.corpus.columns import COLUMN_NAMES
from elit_bert.corpus.formats import json_lines
from elit_bert.corpus.formats.table import FORMATS, OUTPUT_FORMATS, Format, check_format_name
from elit_bert.corpus.formats.tagged_text import SPACES
from elit_bert.corpus.lines import STANDARD_STREAM
from elit_bert.corpus.sentence import BLANK, Edge, Sentence
from elit_bert.corpus.validity import Validator
from elit_bert.errors import InputError
from elit_bert.storage.atomic import atomic_path

log = logging.getLogger(__name__)

_CONTROL = re.compile("[\\t\\n\\r\\0]")


def write_corpus(
    sentences: Iterable[Sentence], path: str | Path, format: str | None = None
) -> None:
    check_format_name(format, OUTPUT_FORMATS)
    write_texts(render_corpus(sentences, format or format_named_by(path)), path)


def protect_inputs(inputs: Iterable[str | Path], output: str | Path) -> None:
    if output == STANDARD_STREAM or not Path(output).is_file():
        return
    if any(path.exists() and path.samefile(output) for path in map(Path, inputs)):
        raise InputError(f"{output} is also an input; pass --force to overwrite it")


def format_named_by(path: str | Path) -> str | None:
    return "jsonl" if str(path).removesuffix(".gz").endswith(".jsonl") else None


def write_texts(texts: Iterable[str], path: str | Path) -> None:
    """Write UTF-8 to a file, atomically, or to standard output (`-`) as the texts arrive."""
    rendered = (text.encode() for text in texts)
    if path == STANDARD_STREAM:
        for text in rendered:
            sys.stdout.buffer.write(text)
            sys.stdout.buffer.flush()
        return
    open_output = gzip.open if str(path).endswith(".gz") else open
    with atomic_path(Path(path)) as partial, open_output(partial, "wb") as output:
        output.writelines(rendered)


def render_corpus(
    sentences: Iterable[Sentence], format: str | None = None, written: int = 0
) -> Iterator[str]:
    """Yield each sentence as text, by default in the format that the first was read from.

    `written` sentences are in the file already.
    """
    format = "sdp2015" if format == "sdp" else format
    dropped: set[str] = set()
    validator = Validator()
    for number, sentence in enumerate(sentences, start=written + 1):
        format = format or sentence.format
        if not sentence.tokens:
            dropped.add("sentences without words")
            continue
        if format == "jsonl":
            yield json_lines.render(sentence)
            continue
        _check_cells(sentence)
        sentence = _adapt(sentence, format)
        dropped |= _losses(sentence, format)
        if format == "conllu":
            validator.warn(sentence)
        kind = FORMATS[format]
        if kind.comments == "identifier" and not _keeps_comments(sentence, kind):
            sentence = replace(sentence, comments=[f"#{20000000 + number}"])
        header = kind.header if number == 1 else ()
        end = "\n" if kind.has_a_sentence_a_line else "\n\n"
        yield "\n".join([*header, *kind.render(sentence)]) + end
    if dropped:
        log.warning(
            "%s cannot hold these, so they are left out: %s", format, ", ".join(sorted(dropped))
        )


def _check_cells(sentence: Sentence) -> None:
    """Sentences made in Python may hold what would break any file."""
    for number, t in enumerate(sentence, start=1):
        cells = (t.form, t.lemma, t.upos, t.xpos, t.feats, t.deprel, t.misc)
        if not all(cells) or _CONTROL.search("".join(cells)):
            raise InputError(
                f"{sentence.describe()} cannot be written: word {number} has an empty value, "
                "or one with a tab or a line break"
            )


def _adapt(sentence: Sentence, format: str) -> Sentence:
    """Give a format that holds only graphs the tree, if the sentence has no other graph."""
    if FORMATS[format].columns & {"head", "edges"} != {"edges"} or sentence.has_graph:
        return sentence
    sentence = sentence.copy()
    for token in sentence:
        if token.head is not None:
            token.edges = (Edge(token.head, token.deprel),)
            token.head, token.deprel = None, BLANK
    return sentence


def _keeps_comments(sentence: Sentence, kind: Format) -> bool:
    if kind.comments == "identifier":
        return FORMATS[sentence.format].comments == "identifier"
    return kind.comments == "any"


def _losses(sentence: Sentence, format: str) -> set[str]:
    kind, columns = FORMATS[format], FORMATS[format].columns
    losses = {
        name
        for column, name in COLUMN_NAMES.items()
        if column not in columns and any(t.has(column) for t in sentence)
    }
    if "xpos" in columns and not any(t.has("xpos") and t.has("upos") for t in sentence):
        losses.discard(COLUMN_NAMES["upos"])  # UPOS fills the one tag column.
    if kind.has_a_sentence_a_line and set(SPACES) & set("".join(sentence.forms)):
        losses.add("spaces within words, which become no-break spaces")
    if kind.has_one_label_a_pair and any(
        len({e.head for e in t.word_edges}) < len(t.word_edges) for t in sentence
    ):
        losses.add("second labels between the same two words")
    if not kind.has_extra_rows:
        losses |= {
            "empty nodes" if r.is_empty_node else "multiword ranges" for r in sentence.extra_rows
        }
    if sentence.comments and not _keeps_comments(sentence, kind):
        losses.add("comments")
    return losses
