"""Split raw text into paragraphs for the segmenter, and normalize words for the models.

The same word can be typed in many ways. Models read one of them, called plain here, and the
output keeps what the user wrote.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import regex

from elit_bert.corpus.limits import MAX_WORD_LENGTH
from elit_bert.corpus.line_breaks import split_passages
from elit_bert.corpus.lines import Line
from elit_bert.corpus.provenance import state_origin
from elit_bert.corpus.sentence import DocumentId, Sentence

LINES = ("auto", "wrapped", "sentence", "paragraph", "document")  # what a line of the text is
# Text without blank lines must stream too, so a paragraph is ended about this far in.
_LONGEST = 200_000
_LAST_SENTENCE_END = re.compile(r".*(?:[.!?]\s|[。！？])", re.DOTALL)
_LAST_SPACE = re.compile(r".*\s", re.DOTALL)
_LONE_RETURN = re.compile(r"\r(?!\n)")
_SURROGATE = re.compile("[\ud800-\udfff]")

# Zero-width spaces, soft hyphens, byte-order marks, direction marks and the like. Flags are spelled
# with tag characters, and emoji and the Arabic and Indic scripts with the two joiners.
INVISIBLE = regex.compile(
    r"(?V1)(?:[\p{Cf}&&\p{Default_Ignorable_Code_Point}--[\u200c\u200d\U000e0020-\U000e007f]]"
    r"|(?<![\p{M}\p{So}\p{Sk}\p{Sm}[\p{L}--[\p{Latin}\p{Greek}\p{Cyrillic}\p{Han}\p{Common}]]])"
    r"[\u200c\u200d])+"
)
_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
# The scripts that are written without spaces, with their punctuation.
UNSPACED = rf"[{_SCRIPTS}\u3001-\u30ff\uff01-\uff9f]"
_IS_UNSPACED = regex.compile(UNSPACED)
_STRAIGHT_QUOTES = {**dict.fromkeys("‘’‚‛ʼ＇´", "'"), **dict.fromkeys("“”„‟", '"')}
_TO_STRAIGHT = str.maketrans(_STRAIGHT_QUOTES)
# The ligatures that text from a PDF has: ﬀ, ﬁ, ﬂ and four more.
_TO_PLAIN = _TO_STRAIGHT | {
    code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)
}
_QUOTES = {*_STRAIGHT_QUOTES, *_STRAIGHT_QUOTES.values()}


class Document(NamedTuple):
    """The lines of one text."""

    lines: Iterable[Line]
    id: DocumentId | None = None
    is_record: bool = False  # a row of CSV or a line of JSONL, so all of it has one line number


@dataclass
class Paragraph:
    """Raw text that the segmenter takes as a whole, with its place in the input."""

    text: str
    source: str = ""
    line: int = 1
    offset: int = 0  # of its first character in its document
    number: int = 1  # among all that are read together
    document: DocumentId | None = None
    opens_document: bool = False
    is_in_record: bool = False
    is_one_sentence: bool = False
    name: str = ""  # its file's name and its number in that file; its sentences' ids begin with it
    metadata: dict[str, str] = field(default_factory=dict)  # of its document

    def __len__(self) -> int:
        """Estimate its words, so that blocks of text are as big as blocks of sentences."""
        return 1 + len(self.text) // 5


def string_lines(text: str, record: Line | None = None) -> Iterator[Line]:
    """Split a string into lines, replacing what is not text without changing any offset.

    `record` is the line of a CSV or JSONL file that holds the string, for messages.
    """
    # Half of a surrogate pair is what remains of an emoji where a text was cut short.
    text = _SURROGATE.sub("\N{REPLACEMENT CHARACTER}", text).replace("\0", " ")
    text, start, number = _LONE_RETURN.sub("\n", text) + "\n", 0, 1
    while (end := text.find("\n", start)) >= 0:
        place = (record.source, record.number) if record else ("", number)
        yield Line(*place, text[start:end], start)
        start, number = end + 1, number + 1


def split_document(document: Document, lines: str | None = None) -> Iterator[Paragraph]:
    """Yield the paragraphs of a `document`. `lines` is one of `LINES`, by default `auto`."""
    if lines == "document":
        for number, line in enumerate(document.lines, start=1):
            name = number if document.id is None else f"{document.id}:{number}"
            yield from split_document(Document([line._replace(offset=0)], name, is_record=True))
        return
    is_first = True
    groups = _group_lines(document.lines, is_wrapped=lines in (None, "auto", "wrapped"))
    for group in split_passages(groups) if lines in (None, "auto") else groups:
        for paragraph in _split_if_too_long(_join(group)):
            paragraph.document, paragraph.is_in_record = document.id, document.is_record
            paragraph.opens_document, is_first = is_first, False
            paragraph.is_one_sentence = lines == "sentence"
            yield paragraph


def _group_lines(lines: Iterable[Line], is_wrapped: bool) -> Iterator[list[Line]]:
    """Group the lines of each paragraph. Unless they are wrapped, each line is one."""
    held: list[Line] = []
    for line in lines:
        is_filled = _has_visible_text(line)
        if held and not (is_filled and is_wrapped and line.offset - held[0].offset <= _LONGEST):
            yield held
            held = []
        if is_filled:
            held.append(line)
    if held:
        yield held


def _has_visible_text(line: Line) -> bool:
    text = line.text.lstrip()
    return bool(text) and (text[0].isprintable() or bool(INVISIBLE.sub("", text).strip()))


def _join(lines: list[Line]) -> Paragraph:
    """Join lines, with spaces for what reading dropped at their ends, so that offsets hold."""
    first = lines[0]
    parts: list[str] = []
    end = first.offset
    for line in lines:
        parts += ["\n".ljust(line.offset - end) if parts else "", line.text]
        end = line.offset + len(line.text)
    return Paragraph("".join(parts), first.source, first.number, first.offset)


def _split_if_too_long(paragraph: Paragraph) -> Iterator[Paragraph]:
    """Cut a paragraph of one enormous line, if possible after a full stop."""
    text, start, line = paragraph.text, 0, paragraph.line
    while start < len(text):
        end = len(text)
        if end - start > 2 * _LONGEST:
            window = (text, start + _LONGEST // 2, start + _LONGEST)
            found = _LAST_SENTENCE_END.match(*window) or _LAST_SPACE.match(*window)
            end = found.end() if found else start + _LONGEST
        yield replace(paragraph, text=text[start:end], line=line, offset=paragraph.offset + start)
        start, line = end, line + text.count("\n", start, end)


def place_sentences(sentences: list[Sentence], paragraph: Paragraph) -> list[Sentence]:
    """Give the sentences that were found in a paragraph their numbers and document, in place."""
    for count, sentence in enumerate(sentences, start=1):
        sentence.number, sentence.document = (paragraph.number, count), paragraph.document
        sentence.metadata = dict(paragraph.metadata)
        if paragraph.is_in_record:
            sentence.line = paragraph.line
        name = f"{paragraph.name or paragraph.number}-{count}"
        is_first = paragraph.opens_document and count == 1
        state_origin(sentence, name, is_first, paragraph.is_in_record)
    return sentences


# Normalizing words


def is_unspaced(character: str) -> bool:
    """Say whether a character is of a script that is written without spaces."""
    return bool(_IS_UNSPACED.match(character))


def straight(text: str) -> str:
    """Replace each typographic quotation mark or apostrophe by the ASCII one."""
    return text.translate(_TO_STRAIGHT)


def plain(form: str) -> str:
    """Return `form` in NFC, with straight quotes and without ligatures or invisible characters."""
    if form.isascii():
        return form
    form = INVISIBLE.sub("", form).strip() or form
    # NFC sorts a run of accents in quadratic time, and no model accepts so long a word.
    form = form if len(form) > MAX_WORD_LENGTH else unicodedata.normalize("NFC", form)
    return form.translate(_TO_PLAIN)


def plain_copy(sentence: Sentence) -> Sentence:
    """Return the sentence with plain forms and lemmas. It is copied unless it is all ASCII."""
    if all(token.form.isascii() and token.lemma.isascii() for token in sentence):
        return sentence
    tokens = [replace(t, form=plain(t.form), lemma=plain(t.lemma)) for t in sentence]
    return replace(sentence, tokens=tokens)


@contextmanager
def read_as_plain(sentences: Sequence[Sentence], plain_lemmas: bool) -> Iterator[None]:
    """Make the forms and lemmas plain, and restore them when the `with` block ends.

    A lemma that is predicted within the block gets its form's quotes, unless `plain_lemmas`.
    """
    written = [
        (token, token.form, token.lemma if token.has("lemma") else None)
        for sentence in sentences
        for token in sentence
        if not (token.form.isascii() and token.lemma.isascii())
    ]
    for token, _, _ in written:
        token.form, token.lemma = plain(token.form), plain(token.lemma)
    try:
        yield
    finally:
        for token, form, lemma in written:
            token.form = form
            token.lemma = lemma or (token.lemma if plain_lemmas else _quoted_as(form, token.lemma))


def has_plain_lemmas(sentences: Sequence[Sentence]) -> bool:
    """Say whether a treebank's lemmas straighten typographic quotes. With none, say yes."""
    curly = [t for s in sentences for t in s if not _STRAIGHT_QUOTES.keys().isdisjoint(t.form)]
    kept = sum(straight(token.lemma) != token.lemma for token in curly)
    return kept <= sum("'" in token.lemma or '"' in token.lemma for token in curly)


def _quoted_as(form: str, lemma: str) -> str:
    """Give a lemma the kind of quotes that its form has."""
    written = {straight(character): character for character in form if character in _QUOTES}
    return lemma.translate(str.maketrans(written))
