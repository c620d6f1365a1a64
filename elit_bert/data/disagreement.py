"""Find the cells of a treebank with which a model disagrees, and how likely each is an error.

The model must not have learned from these sentences. That it prefers another value says little,
since it is often wrong itself. What counts is how unlikely it finds the annotated value.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from elit_bert.corpus.raw_text import plain_copy
from elit_bert.corpus.sentence import Sentence
from elit_bert.embeddings.batching import tight_batches
from elit_bert.embeddings.given import GIVEN_COLUMNS
from elit_bert.models.calibration import is_judged
from elit_bert.models.network_model import NetworkModel
from elit_bert.tasks.base import ClassHead, softmax
from elit_bert.tasks.tree import TreeHead

_ERROR_RATE = 0.02  # the share of the cells that are taken to be wrong, before the model is asked
_TRUST_IN_GUESSED_TAGS = 0.1  # For a word that it hardly knows, a model is often sure and wrong.
_BATCH_WORDS = 1000
_SENTENCES_TO_CALIBRATE = 300
_TEMPERATURES = 2 ** np.linspace(-0.5, 2, 11)
# A lemma is judged by counting. It is as if each form had another lemma so many times, and as if
# a slip gave this particular lemma with that chance.
_UNSEEN_LEMMA_COUNT, _LEMMA_SLIP = 0.01, 0.25


class Disagreement(NamedTuple):
    """A cell for which the model proposes another value."""

    sentence: Sentence
    word: int  # counted from 0
    column: str
    proposed: str
    probability: float  # that the annotation is a slip, and the proposal right

    @property
    def decision(self) -> tuple[object, ...]:
        """What it shares with the others that an annotator would look at together with it."""
        if self.column == "head":
            return id(self.sentence), self.sentence[self.word].head, self.proposed
        return id(self.sentence), self.word, "tags" if self.column in GIVEN_COLUMNS else self.column


class _Cell(NamedTuple):
    """The model's scores for all the values of one annotated cell."""

    sentence: int
    word: int
    column: str
    values: Sequence[object]
    scores: np.ndarray  # [values]
    found: int | None  # the annotated value's index; None if the model has never seen it


def find_disagreements(
    model: NetworkModel, train: Sequence[Sentence], held_out: Sequence[Sentence]
) -> list[Disagreement]:
    """Return the cells of `held_out` for which the model prefers another value.

    Of a word's tags and FEATS, only the likeliest error is returned. So it is with words that would
    all move from one head to another.

    Args:
        model: A joint model.
        train: The sentences that it learned from.
        held_out: Annotated sentences that it did not learn from.
    """
    found = [*_other_values(model, train, held_out), *_other_lemmas(train, held_out)]
    found.sort(key=lambda each: each.probability)
    return list({each.decision: each for each in found}.values())


def _other_values(
    model: NetworkModel, train: Sequence[Sentence], held_out: Sequence[Sentence]
) -> Iterator[Disagreement]:
    """Yield each tag, FEATS, head and label that is not the network's best."""
    temperatures = _fit_temperatures(_score_cells(model, held_out[:_SENTENCES_TO_CALIBRATE]))
    words = [token for sentence in train for token in sentence]
    counts = {c: Counter(getattr(t, c) for t in words) for c in (*GIVEN_COLUMNS, "deprel")}
    forms = Counter(token.form.lower() for token in words)
    for cell in _score_cells(model, held_out):
        if (best := int(cell.scores.argmax())) == cell.found:
            continue
        sentence, chances = (
            held_out[cell.sentence],
            softmax(cell.scores / temperatures[cell.column]),
        )
        if cell.column == "head":
            slip = 1 / len(cell.values)
        else:  # A slip is likelier to give a frequent label, so a rare one is less suspect.
            slip = (1 + counts[cell.column][getattr(sentence[cell.word], cell.column)]) / len(words)
        if cell.column in GIVEN_COLUMNS and forms[sentence[cell.word].form.lower()] < 2:
            slip *= _TRUST_IN_GUESSED_TAGS
        of_found = 1 - chances[best] if cell.found is None else chances[cell.found]
        probability = _chance_of_error(chances[best], of_found, slip)
        yield Disagreement(sentence, cell.word, cell.column, str(cell.values[best]), probability)


def _chance_of_error(of_proposed: float, of_found: float, slip: float) -> float:
    """Return the probability that the proposal is right, given the annotation, by Bayes' rule.

    The first two are the model's probabilities. `slip` is the chance that an error gives the value
    that was found.
    """
    erring = _ERROR_RATE * slip
    return float(erring * of_proposed / (erring * (1 - of_found) + (1 - _ERROR_RATE) * of_found))


def _fit_temperatures(cells: Iterator[_Cell]) -> dict[str, float]:
    """Return for each column the divisor of the scores that makes the annotation likeliest."""
    likelihoods: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(_TEMPERATURES)))
    for cell in cells:
        if cell.found is not None:
            scaled = cell.scores / _TEMPERATURES[:, None]  # [temperatures, values]
            likelihoods[cell.column] += _log_softmax(scaled)[:, cell.found]
    best = {column: float(_TEMPERATURES[each.argmax()]) for column, each in likelihoods.items()}
    return defaultdict(lambda: 1.0, best)


def _score_cells(model: NetworkModel, sentences: Sequence[Sentence]) -> Iterator[_Cell]:
    """Yield the scores of every annotated tag, FEATS, head and label."""
    if model.description.config.inputs.plain_forms:
        sentences = list(map(plain_copy, sentences))
    for batch in tight_batches([len(sentence) + 1 for sentence in sentences], _BATCH_WORDS):
        chosen = [sentences[index] for index in batch]
        for column, values, scores in _score_batch(model, chosen):
            places = {value: place for place, value in enumerate(values)}
            for row, sentence in enumerate(chosen):
                size = len(sentence) + 1 if column == "head" else len(values)
                for word, token in enumerate(sentence):
                    if is_judged(token, column):
                        own, found = scores[word + 1, row, :size], getattr(token, column)
                        yield _Cell(batch[row], word, column, values[:size], own, places.get(found))


def _score_batch(
    model: NetworkModel, sentences: Sequence[Sentence]
) -> Iterator[tuple[str, Sequence[object], np.ndarray]]:
    """Yield each column with its values and their scores, [length, batch, values].

    Scores are the mean of two readings. One sees only the words, so a wrong tag cannot mislead it.
    The other also sees the tags and features, except for the column that it scores.
    """
    run, examples = model.networks.run, model.featurizer.examples(sentences)

    def read(*hidden: str) -> list[np.ndarray]:
        shown = [sentence.copy().clear(hidden) for sentence in sentences]
        return run("encoder", **model.featurizer.batch(examples, None, shown))

    from_words = read(*GIVEN_COLUMNS)
    for head in model.heads:
        if isinstance(head, ClassHead) and head.name in GIVEN_COLUMNS:
            both = [run(head.name, states=each[-1])[0] for each in (from_words, read(head.name))]
            yield head.name, head.labels, np.mean(both, axis=0, dtype=np.float64)
        elif isinstance(head, TreeHead):
            arcs, labels = _score_trees(model, [from_words[0], read()[0]], sentences)
            yield "head", range(len(arcs)), arcs
            yield "deprel", head.labels, labels


def _score_trees(
    model: NetworkModel, readings: Sequence[np.ndarray], sentences: Sequence[Sentence]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the scores of each word's heads and of its labels, each [length, batch, values]."""
    run, (length, batch, _) = model.networks.run, readings[0].shape
    both = [run("tree-arcs", states=states)[0] for states in readings]
    arcs = np.mean(both, axis=0, dtype=np.float64).swapaxes(0, 1)  # [dependent, batch, head]
    arcs[range(length), :, range(length)] = -1e4  # No word is its own head.
    annotated, best = np.zeros((2, length, batch), np.int32)
    for row, sentence in enumerate(sentences):
        for word, token in enumerate(sentence, start=1):
            best[word, row] = arcs[word, row, : len(sentence) + 1].argmax()
            annotated[word, row] = best[word, row] if token.head is None else token.head

    def label_scores(heads: np.ndarray) -> np.ndarray:
        pairs = {
            "dependents": np.arange(length * batch, dtype=np.int32),
            "heads": (heads * batch + np.arange(batch, dtype=np.int32)).ravel(),
        }
        both = [run("tree-labels", states=states, **pairs)[0] for states in readings]
        return _log_softmax(np.mean(both, axis=0, dtype=np.float64)).reshape(length, batch, -1)

    # A label may fit either head, so that a wrong head does not make its label suspect too.
    return arcs, np.logaddexp(label_scores(annotated), label_scores(best) - 1)


def _log_softmax(scores: np.ndarray) -> np.ndarray:
    return np.asarray(scores - np.logaddexp.reduce(scores, axis=-1, keepdims=True))


def _other_lemmas(
    train: Sequence[Sentence], held_out: Sequence[Sentence]
) -> Iterator[Disagreement]:
    """Yield each lemma that differs from the usual one for its form, UPOS and FEATS."""
    lemmas: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for token in (token for sentence in train for token in sentence if token.has("lemma")):
        lemmas[token.form, token.upos, token.feats][token.lemma] += 1
    for sentence in held_out:
        for word, token in enumerate(sentence):
            if token.has("lemma") and (seen := lemmas.get((token.form, token.upos, token.feats))):
                ((usual, times),) = seen.most_common(1)
                if times > seen[token.lemma]:
                    total = seen.total() + _UNSEEN_LEMMA_COUNT
                    of_found = max(seen[token.lemma], _UNSEEN_LEMMA_COUNT) / total
                    chance = _chance_of_error(times / total, of_found, _LEMMA_SLIP)
                    yield Disagreement(sentence, word, "lemma", usual, chance)
