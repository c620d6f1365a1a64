"""Decide what to draw of a sentence, and how high each arc lies. All drawings share this."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, Protocol

# What can stand under the words. `tags` is UPOS, XPOS, and entity and chunk labels, in one row.
ROWS = ("tags", "id", "lemma", "upos", "xpos", "feats", "ner", "chunk")


class Word(NamedTuple):
    """A word, with its value in each of the rows beneath it."""

    form: str
    values: tuple[str, ...]
    gold_values: tuple[str, ...]  # "" where the gold value is the same


class DrawnArc(NamedTuple):
    """An arc of a tree, or an edge of a graph. Words count from 1."""

    head: int  # 0 is the root
    dependent: int
    label: str
    mark: Literal["", "wrong", "missed"] = ""  # beside the gold analysis


class Picture(NamedTuple):
    """All that is drawn of one sentence."""

    title: str
    words: list[Word]
    tree: list[DrawnArc]
    graph: list[DrawnArc]


def display_width(text: str) -> int:
    """Return how many cells of a terminal the text takes, after `console.visible`."""
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth  # Its tables are slow to import.

    return max(0, int(wcswidth(text)))


def arc_levels(arcs: Sequence[DrawnArc]) -> dict[DrawnArc, int]:
    """Give each arc between words a level from 1, above all shorter arcs that it overlaps."""
    tops: dict[int, int] = {}  # over the gap after each word
    found = {}
    for arc in sorted((a for a in arcs if a.head), key=lambda a: abs(a.head - a.dependent)):
        low, high = sorted(arc[:2])
        gaps = range(low, max(high, low + 1))
        found[arc] = 1 + max(tops.get(gap, 0) for gap in gaps)
        tops |= dict.fromkeys(gaps, found[arc])
    return found


class DrawableWord(Protocol):
    """What a picture needs of a `Token`."""

    form: str
    head: int | None
    deprel: str

    @property
    def tags(self) -> dict[str, str]: ...

    @property
    def span_labels(self) -> dict[str, str]: ...

    @property
    def word_edges(self) -> Sequence[Any]: ...

    def has(self, column: str) -> bool: ...


class Drawable(Protocol):
    """What a picture needs of a `Sentence`, which draws itself and so imports this module."""

    @property
    def text(self) -> str: ...

    def __iter__(self) -> Iterator[DrawableWord]: ...


def picture_of(
    sentence: Drawable, gold: Drawable | None = None, rows: Sequence[str] = ("tags",)
) -> Picture:
    """Collect a sentence's words and arcs, and mark where they differ from `gold`.

    `gold` has the same words, and `rows` are some of `ROWS`. A graph that only repeats the tree is
    left out.
    """
    tree, graph = _arcs(sentence)
    repeats = set(graph) == set(tree)
    if gold is not None:
        gold_tree, gold_graph = _arcs(gold)
        repeats = repeats and (not gold_graph or set(gold_graph) == set(gold_tree))
        tree, graph = _marked(tree, gold_tree), _marked(graph, gold_graph)
    words = []
    for number, (token, golden) in enumerate(zip(sentence, gold or sentence, strict=True), start=1):
        cells = [(str(number), "") if row == "id" else _cell(token, golden, row) for row in rows]
        words.append(Word(token.form, tuple(c[0] for c in cells), tuple(c[1] for c in cells)))
    return Picture(sentence.text, words, tree, [] if repeats else graph)


def _is_in_span(token: DrawableWord, gold: DrawableWord, column: str) -> bool:
    """Say whether a word or its gold twin is within a span of this column."""
    return any(word.span_labels.get(column, "O") != "O" for word in (token, gold))


def _cell(token: DrawableWord, gold: DrawableWord, row: str) -> tuple[str, str]:
    """Return a word's value in a row, and the gold value if there is one and it differs."""
    columns = [row] if row != "tags" and token.has(row) else []
    if row == "tags":  # Most words are outside all spans, and need not say so.
        columns = [*token.tags, *(c for c in token.span_labels if _is_in_span(token, gold, c))]
    own = [getattr(token, column) for column in columns]
    wanted = [getattr(gold if gold.has(column) else token, column) for column in columns]
    shown, gold_shown = (" ".join(dict.fromkeys(each)) for each in (own, wanted))
    return shown, gold_shown if wanted != own else ""


def _arcs(sentence: Drawable) -> tuple[list[DrawnArc], list[DrawnArc]]:
    """Return the arcs of the tree, and those of the graph."""
    numbered = list(enumerate(sentence, start=1))
    tree = [
        DrawnArc(t.head, n, t.deprel if t.has("deprel") else "")
        for n, t in numbered
        if t.head is not None
    ]
    return tree, [DrawnArc(edge.head, n, edge.label) for n, t in numbered for edge in t.word_edges]


def _marked(arcs: list[DrawnArc], gold: list[DrawnArc]) -> list[DrawnArc]:
    """Mark the wrong arcs and add the missed ones, unless one side has no arcs at all."""
    if not (arcs and gold):
        return arcs
    found, expected = set(arcs), set(gold)
    missed = [arc._replace(mark="missed") for arc in gold if arc not in found]
    return [arc if arc in expected else arc._replace(mark="wrong") for arc in arcs] + missed
