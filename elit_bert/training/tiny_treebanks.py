"""Learning from a tiny treebank without a transformer: its settings, and swapped subtrees.

A network soon knows a few hundred sentences by heart, and then learns nothing more from them. So
training swaps subtrees between sentences (Dehouck and Gómez-Rodríguez, 2020). With other phrases in
their places, the network must learn what the phrases have in common.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from elit_bert.config import Config, Settings
from elit_bert.corpus.columns import SPAN_COLUMNS
from elit_bert.corpus.contents import has_column
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import Token
from elit_bert.models.network_model import NetworkModel

log = logging.getLogger(__name__)

_TINY_WORDS = 10_000
# What changes in the joint model's preset. It was chosen on Afrikaans AfriBooms' dev file.
_TINY: Settings = {
    "inputs.reread_tags": True,
    "encoder.size": 64,
    "encoder.tagging_size": 128,
    "head.arc_size": 96,
    "head.label_size": 64,
    "head.distances": True,
    "training.swap_rate": 0.35,
    "training.epochs": 70,
    "training.min_batches": 14,
    "training.learning_rate": 0.01,
    "training.average": 0.995,
    # A dev set of a dozen sentences would stop the run, or choose its epoch, by chance.
    "training.stop_after": 0,
    "training.keep_last": True,
    "training.eval_steps": 100,
}
_MOST_GROWTH = 1.3  # A longer sentence would fill its batch with padding.


def with_tiny_defaults(
    task: str, config: Config, train: Sequence[Sentence], chosen: Set[str]
) -> Config:
    """Return the settings for a tiny treebank, if this is a joint model of one without BERT.

    Args:
        task: The task's name.
        config: The usual settings.
        train: The training sentences.
        chosen: The names of the settings that the user has chosen. These stay as they are.
    """
    is_plain = config.inputs.bert == config.inputs.flair_forward == "none"
    is_parser = task == "joint" and config.head.tree and has_column(train, "head")
    if not (is_plain and is_parser) or (words := sum(map(len, train))) > _TINY_WORDS:
        return config
    if changes := {name: value for name, value in _TINY.items() if name not in chosen}:
        log.info("%d words and no transformer: using the settings for a tiny treebank", words)
    return config.updated(changes)


class _Subtree(NamedTuple):
    """A word with all its descendants, which lie side by side. Positions count from 0."""

    tokens: Sequence[Token]  # of the whole sentence
    start: int
    top: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def kind(self) -> tuple[object, ...]:
        """What two subtrees must share, so that one can stand for the other."""
        top = self.tokens[self.top]
        assert top.head
        return top.deprel, top.upos, top.feats, top.head > self.top, self.start == 0


class Recombiner:
    """Replaces subtrees by others of the same relation, tag and features, on the same side.

    Args:
        sentences: The treebank that gives the subtrees.
        rate: The chance that a subtree is replaced.
    """

    def __init__(self, sentences: Sequence[Sentence], rate: float) -> None:
        self._rate = rate
        self._by_kind: dict[tuple[object, ...], list[_Subtree]] = defaultdict(list)
        for sentence in sentences:
            for subtree in _subtrees(sentence.tokens):
                self._by_kind[subtree.kind].append(subtree)

    @classmethod
    def for_model(cls, model: NetworkModel, train: Sequence[Sentence]) -> "Recombiner | None":
        """Return the recombiner that `training.swap_rate` asks for, if the model can use one.

        Args:
            model: A transformer would have to read each new sentence, and a swap would break
                graphs and spans. So a model with one of those gets none.
            train: Its training sentences.
        """
        rate, columns = model.description.config.training.swap_rate, set(model.columns)
        is_suited = "head" in columns and columns.isdisjoint(("edges", *SPAN_COLUMNS))
        return cls(train, rate) if rate and is_suited and not model.featurizer.embedders else None

    def vary(self, sentence: Sentence, random: np.random.Generator) -> Sentence:
        """Return a new sentence, in which some subtrees are replaced.

        Args:
            sentence: One of the treebank's sentences. It is not changed.
            random: Chooses the subtrees.
        """
        tokens, free_before = sentence.tokens, len(sentence)
        # From right to left, so that a replacement moves no subtree that is still to come.
        for old in sorted(_subtrees(tokens), key=lambda each: (-each.stop, each.start)):
            if old.stop <= free_before and random.random() < self._rate:
                others = self._by_kind[old.kind]
                new = others[random.integers(len(others))]
                if len(tokens) + new.size - old.size <= _MOST_GROWTH * len(sentence):
                    tokens, free_before = _grafted(tokens, old, new), old.start
        return replace(sentence, tokens=tokens)


def _subtrees(tokens: Sequence[Token]) -> Iterator[_Subtree]:
    """Yield the subtrees without gaps, except the root's. An incomplete tree has none."""
    if any(token.head is None for token in tokens):
        return
    members: list[list[int]] = [[] for _ in tokens]
    for word in range(len(tokens)):
        ancestor = word
        while head := tokens[ancestor].head:
            members[ancestor].append(word)
            ancestor = head - 1
    for top, words in enumerate(members):
        if words and words[-1] - words[0] == len(words) - 1:
            yield _Subtree(tokens, words[0], top, words[-1] + 1)


def _grafted(tokens: Sequence[Token], old: _Subtree, new: _Subtree) -> list[Token]:
    """Return copies of the tokens with `new` in the place of `old`, and the heads renumbered."""
    growth = new.size - old.size
    heads = [token.head or 0 for token in tokens]
    heads = [head + growth if head > old.stop else head for head in heads]
    words = new.tokens[new.start : new.stop]
    inner = [(token.head or 0) + old.start - new.start for token in words]
    inner[new.top - new.start] = heads[old.top]
    heads[old.start : old.stop] = inner
    joined = [*tokens[: old.start], *words, *tokens[old.stop :]]
    return [
        Token(t.form, t.lemma, t.upos, t.xpos, t.feats, head, t.deprel)
        for t, head in zip(joined, heads, strict=True)
    ]
