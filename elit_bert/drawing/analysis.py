"""What to draw of a sentence."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from elit_bert.drawing.picture import Arc, Picture, Word

_TITLE_LENGTH = 100


class DrawableWord(Protocol):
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
    """A `Sentence`, which draws itself in a notebook and so cannot be imported here."""

    @property
    def text(self) -> str: ...

    def __iter__(self) -> Iterator[DrawableWord]: ...


def picture_of(sentence: Drawable, gold: Drawable | None = None) -> Picture:
    """`gold` has the same words. A graph that only repeats the tree is left out."""
    tree, graph = _arcs(sentence)
    repeats = set(graph) == set(tree)
    if gold is not None:
        gold_tree, gold_graph = _arcs(gold)
        repeats = repeats and (not gold_graph or set(gold_graph) == set(gold_tree))
        tree, graph = _marked(tree, gold_tree), _marked(graph, gold_graph)
    words = [_word(*pair) for pair in zip(sentence, gold or sentence, strict=True)]
    text = sentence.text
    title = text[:_TITLE_LENGTH] + " ..." if len(text) > _TITLE_LENGTH else text
    return Picture(title, words, tree, [] if repeats else graph)


def _word(token: DrawableWord, gold: DrawableWord) -> Word:
    own, golden = token.tags | token.span_labels, gold.tags | gold.span_labels
    tags, wanted = list(own.values()), [golden.get(column, tag) for column, tag in own.items()]
    shown, gold_shown = (" ".join(dict.fromkeys(each)) for each in (tags, wanted))
    return Word(token.form, shown, gold_shown if wanted != tags else "")


def _arcs(sentence: Drawable) -> tuple[list[Arc], list[Arc]]:
    numbered = list(enumerate(sentence, start=1))
    tree = [
        Arc(t.head, n, t.deprel if t.has("deprel") else "")
        for n, t in numbered
        if t.head is not None
    ]
    return tree, [Arc(edge.head, n, edge.label) for n, t in numbered for edge in t.word_edges]


def _marked(arcs: list[Arc], gold: list[Arc]) -> list[Arc]:
    """What only one side has at all is not compared."""
    if not (arcs and gold):
        return arcs
    found, expected = set(arcs), set(gold)
    missed = [arc._replace(mark="missed") for arc in gold if arc not in found]
    return [arc if arc in expected else arc._replace(mark="wrong") for arc in arcs] + missed
