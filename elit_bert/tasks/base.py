"""What all tasks share: the classes of a task and of a task head, and common presets.

A task says what a model learns from a corpus. Its task heads turn gold sentences into a loss's
targets, and decode a network's scores into sentences. They use only NumPy and never run a network,
so both runtimes share them.
"""

import json
import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np

from elit_bert.config import Config, EncoderConfig, Settings, flatten
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK, Token
from elit_bert.embeddings.bert.families import PAPERS_TRANSFORMERS, TransformerChoices
from elit_bert.embeddings.features import Vocabularies
from elit_bert.embeddings.given import GivenCells
from elit_bert.errors import InputError
from elit_bert.scoring.scorers import Counts, count_corpus

log = logging.getLogger(__name__)

IMPOSSIBLE = -1e9  # the score of padding as a head, and of what contradicts a given value

COMBINATIONS = "combinations"  # the key of `Agreement`'s entries among a model's labels
# What a combination's log-probability loses if training never had it, or once, maybe by mistake.
_UNSEEN_COST, _SINGLE_COST = 10.0, 2.0
# What it loses for each given value that it contradicts: more than any score, and most for UPOS.
_GIVEN_COSTS = {"upos": 4e4, "xpos": 2e4, "feats": 1e4}

# The start of most tasks' `fast` preset, which is sized for a laptop.
FAST: Settings = {
    "inputs.plain_forms": True,
    "inputs.word_size": 64,
    "inputs.unknown_rate": 0.15,
    "inputs.spelling_size": 16,
    "inputs.scale_vectors": True,
    "training.batch_words": 500,
    "training.min_batches": 20,
    "training.learning_rate": 0.002,
    "training.beta2": 0.98,
    "training.epsilon": 1e-8,
    "training.stop_after": 10,
}

# The `cpu` preset changes the `paper` preset. A dozen epochs, where the paper has hundreds, call
# for small batches, a higher rate that halves sooner, and less dropout. A run ends when dev stops
# improving; the steps are only a cap. docs/fidelity.md lists the differences.
CPU: Settings = {
    "encoder.size": 128,
    "training.optimizer": "adam",
    "training.beta2": 0.98,
    "training.epsilon": 1e-8,
    "training.schedule": "exponential",
    "training.learning_rate": 0.005,
    "training.decay": 0.5,
    "training.decay_steps": 600,
    "training.average": 0.995,
    "training.batch_sentences": 0,
    "training.batch_words": 500,
    "training.steps": 12_000,
    "training.eval_steps": 200,
    "training.stop_after": 2,
    "training.min_gain": 0.1,
}

# What `--fine-tune` changes, unless a task says otherwise.
_FINE_TUNING: Settings = {
    "inputs.layers": "inner",
    "inputs.standardize": True,
    "fine_tuning.layers": 6,
    "fine_tuning.learning_rate": 2e-4,
    "fine_tuning.frozen_epochs": 10,
    "training.epochs": 30,
}


class Trainable:
    """Anything that `elit-bert train` can make, with its presets and the settings that it reads."""

    name: ClassVar[str]
    presets: ClassVar[dict[str, Settings]]
    reads: ClassVar[tuple[str, ...]]  # the settings that it reads; `training.` is a whole section
    fine_tuning: ClassVar[Settings] = {}  # what `--fine-tune` changes; nothing if it cannot
    warm_start: ClassVar[Settings] = {}  # what `--init` changes

    def preset(self, name: str, fine_tune: bool = False) -> Config:
        """Return the settings of a preset, with the changes of `--fine-tune` if asked."""
        if name not in self.presets:
            known = ", ".join(self.presets)
            raise InputError(f"unknown preset {name!r}; {self.name} has {known}")
        if fine_tune and not self.fine_tuning:
            raise InputError(f"a {self.name} model cannot fine-tune a transformer")
        return Config().updated(self.presets[name] | (self.fine_tuning if fine_tune else {}))

    def warn_of_unread_settings(self, config: Config) -> None:
        """Warn of settings that the user changed and this task does not read."""
        usual = [Config(), *map(self.preset, self.presets)]
        usual_values = {pair for each in usual for pair in flatten(each.model_dump())}
        unread = [
            key
            for key, value in flatten(config.model_dump())
            if not key.startswith(self.reads) and (key, value) not in usual_values
        ]
        if unread:
            log.warning("a %s model does not read %s", self.name, ", ".join(unread))


class Task(Trainable, ABC):
    """A task whose models annotate text: what it needs of a corpus, and how it is scored."""

    transformers: ClassVar[TransformerChoices] = PAPERS_TRANSFORMERS  # the defaults of `--bert`
    reads_text: ClassVar[bool] = False  # whether its input is raw text, and not words

    def fit_config(self, config: Config, sentences: Sequence[Sentence], source: str) -> Config:
        """Check that the corpus suits this task, and decide the settings that depend on it.

        `source` names the corpus in error messages.
        """
        return config

    @abstractmethod
    def collect_labels(self, config: Config, sentences: Sequence[Sentence]) -> Vocabularies:
        """Return the labels that a model learns from these sentences, by their kind."""

    @abstractmethod
    def metrics(self, labels: Vocabularies) -> list[str]:
        """Return the names of the scores whose mean on the dev data picks the best model."""

    def learns_arcs(self, config: Config, sentences: Sequence[Sentence]) -> bool:
        """Say whether the model will be a parser, which limits the length of its sentences.

        It is asked before `fit_config`, so settings may still be `auto`.
        """
        return False

    def prepare_corpus(
        self, config: Config, train: list[Sentence], dev: list[Sentence]
    ) -> tuple[Config, list[Sentence], list[Sentence]]:
        """Return the settings, the training data and the dev data as the model reads them."""
        return config, train, dev

    def count(self, config: Config, gold: Sequence[Sentence], found: Sequence[Sentence]) -> Counts:
        """Count the correct and the total items for each metric that `gold` allows."""
        return count_corpus(gold, found, config.training.scorer)

    def fault(self, sentence: Sentence) -> str | None:
        """Return why a sentence cannot be trained on, or None if it can."""
        return None


class NetworkTask(Task):
    """A task whose model is one BiLSTM encoder with task heads on it."""

    reads = (
        *("inputs.", "training.", "fine_tuning."),
        *(f"encoder.{name}" for name in EncoderConfig.model_fields if name != "tagging_size"),
    )
    fine_tuning = _FINE_TUNING
    uses_root: ClassVar[bool]  # whether a root position precedes the words

    @abstractmethod
    def heads(self, config: Config, labels: Vocabularies) -> list["Head"]:
        """Build the task heads, in the order in which they decode."""

    def learns_arcs(self, config: Config, sentences: Sequence[Sentence]) -> bool:
        return self.uses_root

    def agreement(self, heads: Sequence["Head"], labels: Vocabularies) -> "Agreement | None":
        """Return the decoder that chooses several heads' labels together, if there is one."""
        return None

    def given_cells(self, config: Config, labels: Vocabularies) -> GivenCells | None:
        """Return the reader of the tags and features that are given, if the model has one."""
        inputs = config.inputs
        return GivenCells(labels, inputs.reread_tags) if inputs.given_size else None

    def uses_tagging_layer(self, config: Config, labels: Vocabularies) -> bool:
        """Say whether the `WordHead`s read a hidden layer of their own, after the BiLSTM."""
        return False

    def mark_unknown_values(self, sentences: Sequence[Sentence]) -> Sequence[Sentence]:
        """Return the training sentences, marked so that no loss learns from a missing value."""
        return sentences


def with_network_of(config: Config, earlier: Config) -> Config:
    """Return `config` with an earlier model's inputs and layers, as `--init` needs.

    The settings that depend on the corpus are not copied.
    """
    settings = earlier.model_dump(include={"inputs", "encoder", "head"})
    for name in ("columns", "lemmas", "feats", "tree", "graph", "spans", "attach_all", "scheme"):
        del settings["head"][name]
    return config.updated(settings)


class Head(ABC):
    """A task head: the targets and the decoder of one or more columns.

    Its output layer and loss are in `gluon/`, where `network.LOSSES` finds them by the head's type.
    """

    name: str  # of the network that scores it; of several networks, how their names begin
    columns: tuple[str, ...]  # the Token attributes that it fills
    labels: Sequence[str]

    @abstractmethod
    def targets(self, sentences: Sequence[Sentence]) -> list[np.ndarray]:
        """Turn a batch's annotation into the arrays that the loss takes."""


class WordHead(Head):
    """A task head that scores the labels of each word."""

    weight_names: tuple[str, ...] = ()  # the output layer's weights that `decode` takes

    @abstractmethod
    def decode(self, scores: np.ndarray, sentences: Sequence[Sentence], *weights: Any) -> None:
        """Fill the empty cells with the best labels that agree with the given ones."""
        # scores: [length, batch, labels]


def mean_weights(counted: np.ndarray) -> np.ndarray:
    """Return weights under which a sum is the mean over the entries where `counted` is 1."""
    return (counted / max(1, counted.sum())).astype(np.float32)


class ClassHead(WordHead):
    """One label for each word, by a softmax. On BERT's vectors it tags as well as a CRF does.

    `first` is the position of the first word: 1 if a root precedes it, and else 0. With
    `per_sentence`, the loss is averaged over sentences and not over words.
    """

    def __init__(
        self, column: str, labels: Sequence[str], first: int = 0, per_sentence: bool = False
    ) -> None:
        self.name, self.columns = column, (column,)
        self.labels, self.ids = labels, {label: index for index, label in enumerate(labels)}
        self._first, self._per_sentence = first, per_sentence

    def gold_class(self, token: Token) -> int | None:
        """Return the index of the token's label, or None if it is missing or unknown."""
        return self.ids.get(getattr(token, self.columns[0]))

    def targets(self, sentences: Sequence[Sentence]) -> list[np.ndarray]:
        """Return the gold labels' indices and their weights in the loss, each [length, batch]."""
        shape = (self._first + max(map(len, sentences)), len(sentences))  # [length, batch]
        gold, weights = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        items = len(sentences) if self._per_sentence else sum(map(len, sentences))
        for row, sentence in enumerate(sentences):
            for position, token in enumerate(sentence, start=self._first):
                if (found := self.gold_class(token)) is not None:
                    gold[position, row], weights[position, row] = found, 1 / items
        return [gold, weights]

    def decode(self, scores: np.ndarray, sentences: Sequence[Sentence], *_: np.ndarray) -> None:
        of_words = self.word_scores(scores, sentences)
        self.write(of_words.argmax(axis=1), of_words, sentences)

    def word_scores(self, scores: np.ndarray, sentences: Sequence[Sentence]) -> np.ndarray:
        """Return the scores of all words in a row, without the root and the padding."""
        # scores: [length, batch, labels] -> [words, labels]
        scores = scores[self._first :]
        return np.concatenate([scores[: len(each), row] for row, each in enumerate(sentences)])

    def write(self, choices: np.ndarray, scores: np.ndarray, sentences: Sequence[Sentence]) -> None:
        """Write the chosen labels into the cells that are empty."""
        # choices: [words]; scores: [words, labels]
        name, tokens = self.name, [token for sentence in sentences for token in sentence.tokens]
        for word, (token, best) in enumerate(zip(tokens, choices.tolist(), strict=True)):
            if getattr(token, name) == BLANK:
                setattr(token, name, self.labels[best])
                if token.probabilities is not None:
                    note_probability(token, name, scores[word], best)


class Agreement:
    """Chooses UPOS, XPOS and FEATS together, so that they do not contradict each other.

    It prefers the combinations that training had, and a word with a given value gets no other.
    `entries` come from `collect_combinations`.
    """

    def __init__(self, heads: Sequence[ClassHead], entries: Sequence[str]) -> None:
        self.heads = heads
        combinations, are_repeated = zip(*map(json.loads, entries), strict=True)
        self._costs = np.where(are_repeated, 0, _SINGLE_COST).astype(np.float32)  # [combinations]
        self._label_ids = np.array(  # [heads, combinations]; -1 stands for any label.
            [[head.ids.get(each.get(head.name), -1) for each in combinations] for head in heads]
        )
        self._usual = set(map(tuple, self._label_ids.T[self._costs == 0].tolist()))

    def decode(self, scores: Sequence[np.ndarray], sentences: Sequence[Sentence]) -> None:
        """Fill the empty cells. `scores` has [length, batch, labels] for each head."""
        of_words = [
            head.word_scores(its, sentences) for head, its in zip(self.heads, scores, strict=True)
        ]
        choices = np.array([its.argmax(axis=1) for its in of_words])  # [heads, words]
        tokens = [token for sentence in sentences for token in sentence.tokens]
        cells, empty = attrgetter(*(head.name for head in self.heads)), (BLANK,) * len(self.heads)
        # Most words have no given label, and their best labels agree already.
        unsure = [
            word
            for word, best in enumerate(zip(*choices.tolist(), strict=True))
            if best not in self._usual or cells(tokens[word]) != empty
        ]
        costs = [
            _label_costs(head, its[unsure], [tokens[word] for word in unsure])
            for head, its in zip(self.heads, of_words, strict=True)
        ]
        totals = self._costs + sum(  # [unsure words, combinations]
            cost[:, ids] for cost, ids in zip(costs, self._label_ids, strict=True)
        )
        is_given = np.max([cost.max(axis=1) for cost in costs], axis=0) >= _GIVEN_COSTS["feats"]
        is_near = is_given | (totals.min(axis=1) < _UNSEEN_COST)
        agreed = self._label_ids[:, totals.argmin(axis=1)]  # [heads, unsure words]
        choices[:, unsure] = np.where(is_near & (agreed >= 0), agreed, choices[:, unsure])
        for head, its_choices, its in zip(self.heads, choices, of_words, strict=True):
            head.write(its_choices, its, sentences)


def collect_combinations(
    sentences: Sequence[Sentence], labels: Mapping[str, Sequence[str]]
) -> list[str]:
    """Return each combination of labels that a word has, for `Agreement`.

    An entry is JSON: the values by column, and whether several words had them.
    """
    known = {column: set(values) for column, values in labels.items()}
    counts = Counter(
        tuple(
            (column, getattr(t, column)) for column in known if getattr(t, column) in known[column]
        )
        for sentence in sentences
        for t in sentence
    )
    # A partly annotated word allows anything in its other columns, so it is the last resort.
    partial = [values for values in counts if len(values) < len(known)]
    for values in partial:
        if not values or any(set(values) < set(other) for other in counts):
            del counts[values]
    return sorted(
        json.dumps([dict(values), count > 1], ensure_ascii=False, separators=(",", ":"))
        for values, count in counts.items()
    )


def _label_costs(head: ClassHead, scores: np.ndarray, tokens: Sequence[Token]) -> np.ndarray:
    """Return how far each label scores below the best or the given one.

    The last column stands for any label, and is 0.
    """
    # scores: [words, labels] -> [words, labels + 1]
    costs = np.zeros((len(scores), scores.shape[1] + 1), scores.dtype)
    costs[:, :-1] = scores.max(axis=1, keepdims=True) - scores
    for word, token in enumerate(tokens):
        if (given := getattr(token, head.name)) != BLANK:
            costs[word, :-1] = _GIVEN_COSTS[head.name] if given in head.ids else 0
            costs[word, head.ids.get(given, -1)] = 0
    return costs


def note_probability(token: Token, column: str, scores: np.ndarray, chosen: int) -> None:
    """Store the probability of the chosen label in the token, if probabilities were asked for."""
    if token.probabilities is not None:
        token.probabilities[column] = rounded(softmax(scores)[chosen])


def softmax(scores: np.ndarray) -> np.ndarray:
    """Turn scores into probabilities along the last axis."""
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def rounded(probability: float) -> float:
    """Round a probability to the four decimals that are reported."""
    return round(float(probability), 4)
