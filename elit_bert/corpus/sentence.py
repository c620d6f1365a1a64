"""`Sentence`, which every format is read into and written from."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from itertools import accumulate, pairwise, repeat, starmap
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

from elit_bert.corpus.columns import COLUMN_NAMES, SPAN_COLUMNS
from elit_bert.corpus.span_labels import SPAN_LABEL, guess_span_column, read_spans
from elit_bert.corpus.words import BLANK, NO_SPACE, ExtraRow, Span, SurfaceToken, Token
from elit_bert.errors import InputError

DocumentId: TypeAlias = str | int

_HAN_OR_KANA = "[\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]"
_SPACE_IN_UNSPACED_SCRIPT = re.compile(
    f"(?<={_HAN_OR_KANA}) (?![A-Za-z])|(?<![A-Za-z]) (?={_HAN_OR_KANA})"
)


_EMPTY_TOKEN = Token("")
_token_values = attrgetter(*(each.name for each in fields(Token)))


class Layout(NamedTuple):
    """The columns of a column file, kept so that it can be written back."""

    names: tuple[str, ...]  # as in CoNLL-U Plus
    separator: str = "\t"


class PredictionStep(NamedTuple):
    """What one model did to a sentence. Columns are named as the attributes of `Token`."""

    predicted: frozenset[str]
    read: frozenset[str] = frozenset()  # besides the word forms
    replaced_answers: bool = False  # whether its input had these columns, as a test file has


@dataclass(slots=True)
class Sentence:
    """A list of words, with its comments and its place in the input.

    It can be indexed and iterated, and `sentence[0]` is word 1. Two sentences are equal if their
    tokens, comments and extra rows are. In a notebook, a sentence is shown as a drawing.

    Attributes:
        tokens: Its words, in order.
        comments: Its comment lines, each with its leading `#`.
        extra_rows: CoNLL-U's rows for multiword tokens and empty nodes.
        format: The format that it was read from, and that it is written in by default.
        source: The name of its file, or `""`.
        line: The number of its first line in that file.
        offset: Where its text begins in its document; see `start`.
        gaps: The line breaks of raw text that `text` leaves out. Each is the index of the
            character of `text` that it stood before, and its length.
        has_whole_graph: Whether its graph is given even if it has no edges, as in SDP files.
        document: The id of its document, or None.
        number: Its place in the whole input of a prediction, counted from 1. For raw text this
            is the number of its paragraph, and its own number within that.
        layout: The columns of the column file that it was read from, or None.
        document_start: The `-DOCSTART-` lines before it.
        steps: What each model that ran on it predicted and read, in order. Any other column
            was copied from the input.
        metadata: The other fields of its document, such as the author, by name. All are text.
    """

    tokens: list[Token]
    comments: list[str] = field(default_factory=list)
    extra_rows: list[ExtraRow] = field(default_factory=list)
    format: str = field(default="conllu", compare=False)
    source: str = field(default="", compare=False)
    line: int = field(default=0, compare=False)
    offset: int = field(default=0, compare=False)
    gaps: tuple[tuple[int, int], ...] = field(default=(), compare=False)
    has_whole_graph: bool = field(default=False, compare=False)
    document: DocumentId | None = field(default=None, compare=False)
    number: tuple[int, ...] = field(default=(), compare=False)
    layout: Layout | None = field(default=None, compare=False)
    document_start: tuple[str, ...] = field(default=(), compare=False)
    steps: tuple[PredictionStep, ...] = field(default=(), compare=False)
    metadata: dict[str, str] = field(default_factory=dict, compare=False)

    @classmethod
    def from_forms(cls, forms: Iterable[str]) -> "Sentence":
        """Build a sentence without annotation.

        Args:
            forms: Its words.
        """
        return cls([Token(form) for form in forms])

    def __len__(self) -> int:
        return len(self.tokens)

    def __iter__(self) -> Iterator[Token]:
        return iter(self.tokens)

    def __getitem__(self, index: int) -> Token:
        return self.tokens[index]

    @property
    def forms(self) -> list[str]:
        """Its words, as strings."""
        return [token.form for token in self.tokens]

    @property
    def text(self) -> str:
        """Its text: the `# text` comment if that fits the words, else the words spaced by MISC."""
        written = self.surface() if self.extra_rows else self.tokens
        squeezed = "".join("".join([token.form for token in written]).split())
        for comment in self.comments:
            key, _, text = comment.partition("=")
            if key.strip("# ") == "text" and "".join(text.split()) == squeezed:
                return text.strip()
        return "".join(token.form + " " * token.is_spaced for token in self.surface()).rstrip(" ")

    @property
    def start(self) -> int:
        """The offset of its first character in its document; 0 unless it is from raw text."""
        return self.offset

    @property
    def end(self) -> int:
        """The offset after its last character."""
        return self.offset + len(self.text) + sum(size for _, size in self.gaps)

    def comment(self, key: str) -> str | None:
        """Return the value of the comment `# key = value`, or None if there is none.

        Args:
            key: The comment's name, such as `"sent_id"`.
        """
        for comment in self.comments:
            found, _, value = comment.partition("=")
            if found.strip("# ") == key:
                return value.strip()
        return None

    def head_of(self, token: Token) -> Token | None:
        """Return a word's head in the tree, or None if it is the root or has no head.

        Args:
            token: One of this sentence's words.
        """
        self._number_of(token)
        return self.tokens[token.head - 1] if token.head else None

    def children(self, token: Token) -> list[Token]:
        """Return a word's dependents in the tree, in the order of the text.

        Args:
            token: One of this sentence's words.
        """
        number = self._number_of(token)
        return [child for child in self.tokens if child.head == number]

    def subtree(self, token: Token) -> list[Token]:
        """Return a word and all the words below it in the tree, in the order of the text.

        Args:
            token: One of this sentence's words.
        """
        dependents = defaultdict(list)
        for number, word in enumerate(self.tokens, start=1):
            dependents[word.head].append(number)
        found = [self._number_of(token)]
        for number in found:
            found += dependents.pop(number, ())  # Each is taken once, so even a cycle ends.
        return [self.tokens[number - 1] for number in sorted(set(found))]

    def _number_of(self, token: Token) -> int:
        """Find a word by identity, since two words of a sentence can be equal."""
        for number, word in enumerate(self.tokens, start=1):
            if word is token:
                return number
        raise InputError(f"{getattr(token, 'form', token)!r} is no Token of {self.describe()}")

    def surface(self) -> list[SurfaceToken]:
        """Return the tokens as they are written, so that a multiword token is one item."""
        ranges = {row.position: row.cells for row in self.extra_rows if not row.is_empty_node}
        tokens, first = [], 0
        while first < len(self):
            form, misc, stop = self[first].form, self[first].misc, first + 1
            if cells := ranges.get(first):
                form, misc = cells[1], cells[9]
                stop = min(max(stop, int(cells[0].partition("-")[2][:9])), len(self))
            tokens.append(SurfaceToken(form, range(first, stop), NO_SPACE not in misc.split("|")))
            first = stop
        return tokens

    def spans(self) -> list[tuple[int, int]]:
        """Return the character offsets of each word, as `(start, end)`.

        They count from the start of the document for raw text, and otherwise from the start of
        `text`. The words of a multiword token all have that token's offsets.
        """
        return self._offsets(word_extents(self, divides_tokens=False))

    def _offsets(self, extents: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
        """Turn the result of `word_extents` into character offsets."""
        text, gaps = self.text, dict(self.gaps)
        skipped = accumulate(gaps.get(n, 0) for n in range(len(text))) if gaps else repeat(0)
        places = [
            n + gap
            for (n, char), gap in zip(enumerate(text, self.offset), skipped, strict=False)
            if not char.isspace()
        ]
        spans = []
        for first, stop in extents:
            end = places[stop - 1] + 1 if stop else self.offset
            spans.append((places[first] if first < stop else end, end))
        return spans

    @property
    def entities(self) -> list[Span]:
        """Its named entities, in order. Raises `InputError` if its models do not look for them."""
        return self._asked_spans("ner")

    @property
    def chunks(self) -> list[Span]:
        """Its chunks, in order. Raises `InputError` if its models do not look for them."""
        return self._asked_spans("chunk")

    def span_labels(self, column: str) -> list[str]:
        """Return each word's entity or chunk label, such as `B-PER`.

        Args:
            column: `"ner"` or `"chunk"`.
        """
        attribute = "xpos" if self.has_unnamed_column else column
        return [getattr(token, attribute) for token in self]

    @property
    def has_unnamed_column(self) -> bool:
        """Whether it is from a file of two columns, which does not say what the second one is.

        That column is read as XPOS, so that a tagger can learn it, but it may hold entities or
        chunks. `span_labels` finds them in either place.
        """
        return self.format == "two-column" and not any(token.other for token in self)

    def with_span_labels(self, column: str, labels: Sequence[str]) -> "Sentence":
        """Return a copy with other entity or chunk labels.

        Args:
            column: `"ner"` or `"chunk"`.
            labels: A label for each word.
        """
        copy = self.copy()
        for token, label in zip(copy, labels, strict=True):
            setattr(token, column, label)
        return copy

    def _asked_spans(self, column: str) -> list[Span]:
        """Return the spans, or fail where an empty list would wrongly say that there are none."""
        was_sought = any(column in step.predicted for step in self.steps)
        if self.steps and not was_sought and set(self.span_labels(column)) <= {BLANK}:
            included = "use english or english-large, or " if column == "ner" else ""
            raise InputError(
                f"the models that annotated this sentence find no {COLUMN_NAMES[column]}; "
                f"{included}add a model from `elit-bert train spans`"
            )
        return self.labelled_spans(column)

    def labelled_spans(self, column: str) -> list[Span]:
        """Return the entities or chunks that its words are labelled with, or [] without labels.

        Args:
            column: `"ner"` or `"chunk"`.
        """
        labels = self.span_labels(column)
        if self.has_unnamed_column and span_columns([self]) != [column]:
            return []
        if not (found := read_spans(labels)):
            return []
        text, extents = self.text, word_extents(self, divides_tokens=True)
        placed, within = self._offsets(extents), replace(self, offset=0, gaps=())._offsets(extents)
        # Of a bare list of words, the spaces in `text` are a guess, which is wrong for Chinese.
        is_guessed = self.comment("text") is None and all(t.is_spaced for t in self.surface())
        written = partial(_SPACE_IN_UNSPACED_SCRIPT.sub, "") if is_guessed else str
        return [
            Span(
                label=kind,
                text=written(text[within[first][0] : within[stop - 1][1]]),
                start=placed[first][0],
                end=placed[stop - 1][1],
                words=range(first, stop),
            )
            for first, stop, kind in found
        ]

    def _repr_html_(self) -> str:
        """Draw the sentence, for Jupyter."""
        from elit_bert.visualize.layout import picture_of
        from elit_bert.visualize.svg import draw_scrolling

        return draw_scrolling(picture_of(self))

    @property
    def has_graph(self) -> bool:
        """Whether it has a dependency graph."""
        return self.has_whole_graph or any(token.edges for token in self.tokens)

    def copy(self) -> "Sentence":
        """Return a copy whose tokens and comments can be changed without changing this one."""
        return replace(
            self,
            tokens=[Token(*_token_values(token)) for token in self.tokens],  # faster than `copy`
            comments=list(self.comments),
            extra_rows=list(self.extra_rows),
            metadata=dict(self.metadata),
        )

    def clear(self, columns: Sequence[str]) -> "Sentence":
        """Empty some columns in place, and return the sentence.

        Args:
            columns: Attributes of `Token`, such as `["head", "deprel"]`.
        """
        if "edges" in columns:  # Empty nodes and predicate marks belong to the graph.
            self.extra_rows = [row for row in self.extra_rows if not row.is_empty_node]
            columns = [*columns, "predicate"]
        for column in columns:
            empty = getattr(_EMPTY_TOKEN, column)
            for token in self.tokens:
                setattr(token, column, empty)
        return self

    def describe(self) -> str:
        """Name the sentence for a message: its file, line, identifier and first words."""
        place = f"{self.source}, line {self.line}: " if self.source else ""
        names = [c.partition("=")[2].strip() for c in self.comments if c.startswith("# sent_id")]
        opening = " ".join(token.form for token in self.tokens[:6])
        opening = opening[:80] + (" ..." if len(self) > 6 or len(opening) > 80 else "")
        return f'{place}sentence {names[0] + " " if names else ""}"{opening}"'


def word_extents(sentence: Sentence, divides_tokens: bool) -> list[tuple[int, int]]:
    """Return where each word starts and stops, counting the characters other than spaces.

    The words of a multiword token share its place. With `divides_tokens`, those that spell it out
    get their own parts, so that the entity in `Ida's` is `Ida`.
    """
    extents, end = list[tuple[int, int]](), 0
    for token in sentence.surface():
        start, form = end, "".join(token.form.split())
        end += len(form)
        words = [sentence[word].form for word in token.words] if divides_tokens else []
        if "".join(words) == form and words:
            extents += pairwise(accumulate(map(len, words), initial=start))
        else:
            extents += [(start, end)] * len(token.words)
    return extents


def span_columns(sentences: Sequence[Sentence]) -> list[str]:
    """Return those of `ner` and `chunk` that the sentences have labels for."""
    tokens = [token for sentence in sentences for token in sentence]
    named = [c for c in SPAN_COLUMNS if any(SPAN_LABEL.fullmatch(getattr(t, c)) for t in tokens)]
    unnamed = [t.xpos for s in sentences if s.has_unnamed_column for t in s if t.has("xpos")]
    guessed = None if named else guess_span_column(unnamed)
    return [guessed] if guessed else named


# Sending sentences to workers

_values_after_tokens = attrgetter(*(each.name for each in fields(Sentence)[1:]))


def reduce_to_values(sentence: Sentence) -> tuple[Any, ...]:
    """Tell a pickler to send a sentence as rows of values, which is faster than as objects."""
    return _from_values, (list(map(_token_values, sentence)), *_values_after_tokens(sentence))


def _from_values(rows: Iterable[tuple[Any, ...]], *values: Any) -> Sentence:
    return Sentence(list(starmap(Token, rows)), *values)
