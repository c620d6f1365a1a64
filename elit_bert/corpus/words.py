"""The parts of a sentence: its words, their edges, and the tokens and spans that they form."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from elit_bert.corpus.columns import SPAN_COLUMNS, TAG_COLUMNS

BLANK, NO_SPACE = "_", "SpaceAfter=No"


class Edge(NamedTuple):
    """An edge of a dependency graph. It is stored with the word that it points to.

    Attributes:
        head: The number of the word that it comes from, counted from 1. The root is 0.
        label: The relation, such as `nsubj` or `ARG1`.
        empty: 0 if the head is a word. Otherwise the head is an empty node of CoNLL-U: with
            `head=8` and `empty=1` it is the node `8.1`.
    """

    head: int
    label: str
    empty: int = 0


@dataclass(slots=True)
class Token:
    """A syntactic word, with its annotation. A missing value is `"_"`, or None for the head.

    Attributes:
        form: The word as it is written.
        lemma: Its base form.
        upos: Its universal part-of-speech tag, such as `NOUN`.
        xpos: Its treebank's own tag, such as `NNS`.
        feats: Its morphological features, such as `Case=Nom|Number=Plur`.
        head: The number of its head in the tree, counted from 1. The root is 0.
        deprel: Its relation to that head.
        edges: Its incoming edges in a graph: CoNLL-U's DEPS, or semantic dependencies.
        misc: CoNLL-U's MISC, such as `SpaceAfter=No`.
        frame: Its frame or sense, in SDP 2015.
        predicate: Whether an SDP file marks it as a predicate, which may have no arguments.
        projective: PHEAD and PDEPREL of a CoNLL-X file, kept to be written back.
        conll09: Its whole row of a CoNLL 2009 file, kept to be written back.
        probabilities: The probability of each predicted value, by column. It is None unless
            `probabilities=True` was passed to `predict`.
        other: The further columns of a column file, as pairs of name and value.
    """

    form: str
    lemma: str = BLANK
    upos: str = BLANK
    xpos: str = BLANK
    feats: str = BLANK
    head: int | None = None
    deprel: str = BLANK
    edges: tuple[Edge, ...] = ()
    misc: str = BLANK
    frame: str = BLANK
    predicate: bool = False
    projective: tuple[str, ...] = ()
    conll09: tuple[str, ...] = ()
    probabilities: dict[str, Any] | None = field(default=None, compare=False)
    other: tuple[tuple[str, str], ...] = ()

    def has(self, column: str) -> bool:
        """Say whether the word has a value in a column.

        Args:
            column: The name of an attribute, such as `"lemma"`.
        """
        return getattr(self, column) not in (BLANK, None, ())

    @property
    def tags(self) -> dict[str, str]:
        """Its UPOS and XPOS tags, by column, without those that are missing."""
        return {column: getattr(self, column) for column in TAG_COLUMNS if self.has(column)}

    @property
    def span_labels(self) -> dict[str, str]:
        """Its entity and chunk labels, by column, without those that are missing."""
        return {column: getattr(self, column) for column in SPAN_COLUMNS if self.has(column)}

    @property
    def finest_tag(self) -> str:
        """Its XPOS tag, or else its UPOS tag."""
        return self.xpos if self.has("xpos") else self.upos

    @property
    def word_edges(self) -> list[Edge]:
        """Its incoming edges, without those from empty nodes."""
        return [edge for edge in self.edges if not edge.empty]

    @property
    def ner(self) -> str:
        """Its entity label, such as `B-PER`. It is stored in `other` or in `misc`."""
        return self._other_value(SPAN_COLUMNS["ner"])

    @ner.setter
    def ner(self, label: str) -> None:
        self._set_other_value(SPAN_COLUMNS["ner"], label)

    @property
    def chunk(self) -> str:
        """Its chunk label, such as `B-NP`. It is stored in `other` or in `misc`."""
        return self._other_value(SPAN_COLUMNS["chunk"])

    @chunk.setter
    def chunk(self, label: str) -> None:
        self._set_other_value(SPAN_COLUMNS["chunk"], label)

    def _other_value(self, name: str) -> str:
        """Look a column up in `other`, and then in MISC. The name's case does not matter."""
        for key, value in self.other:
            if (key == name or key.lower() == name.lower()) and value != BLANK:
                return value
        if self.misc in (BLANK, NO_SPACE):
            return BLANK
        for entry in self.misc.split("|"):
            if entry.lower().startswith(f"{name.lower()}="):
                return entry[len(name) + 1 :].replace("\\p", "|") or BLANK
        return BLANK

    def _set_other_value(self, name: str, value: str) -> None:
        if not self.other and self.misc in (BLANK, NO_SPACE):  # as nearly always in prediction
            self.other = () if value == BLANK else ((name, value),)
            return
        kept = [e for e in self.misc.split("|") if not e.lower().startswith(f"{name.lower()}=")]
        self.misc = "|".join(kept) or BLANK
        other = dict(self.other)
        name = next((key for key in other if key.lower() == name.lower()), name)
        if name in other or value != BLANK:
            self.other = tuple((other | {name: value}).items())


class ExtraRow(NamedTuple):
    """A row of CoNLL-U that is not a word: a multiword token or an empty node."""

    position: int  # the number of words before it
    cells: tuple[str, ...]
    other: tuple[tuple[str, str], ...] = ()

    @property
    def is_empty_node(self) -> bool:
        return "." in self.cells[0]


class SurfaceToken(NamedTuple):
    """A token as it is written. A multiword token, such as "don't", has several words."""

    form: str
    words: range  # indices into the sentence
    is_spaced: bool  # whether a space follows


class Span(NamedTuple):
    """A named entity or a chunk.

    Attributes:
        label: Its type, such as `PER` or `NP`. It is empty if the labels are a bare `B` and `I`.
        text: Its part of the sentence's text. If the sentence is a bare list of words, no space
            is put between words in Chinese or Japanese script.
        start: The offset of its first character, counted as in `Sentence.spans`.
        end: The offset after its last character.
        words: The indices of its words in the sentence, counted from 0.
    """

    label: str
    text: str
    start: int
    end: int
    words: range
