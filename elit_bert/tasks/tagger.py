"""Part-of-speech tagging with a linear-chain CRF (He and Choi, section 3.3).

Here are the presets, the targets and the Viterbi decoder. The network is in `gluon/bilstm_crf.py`.
"""

from collections.abc import Sequence

import numpy as np

from elit_bert.config import Config, Settings
from elit_bert.corpus.columns import COLUMN_NAMES, SPAN_COLUMNS, TAG_COLUMNS
from elit_bert.corpus.contents import has_column
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK
from elit_bert.embeddings.features import Vocabularies
from elit_bert.errors import InputError
from elit_bert.tasks.base import (
    CPU,
    FAST,
    IMPOSSIBLE,
    Head,
    NetworkTask,
    WordHead,
    note_probability,
)
from elit_bert.tasks.lemmas import LemmaHead, collect_lemma_labels

# He and Choi, Table 15. docs/fidelity.md gives the source of what the table leaves out.
_PAPER_TAGGER: Settings = {
    "inputs.plain_forms": True,
    "inputs.layers": "last",
    "encoder.input_dropout": 0.5,
    "encoder.projection": "square",
    "encoder.layers": 1,
    "encoder.size": 256,
    "encoder.dropout": 0.5,
    "head.columns": "finest",
    "head.lemmas": "auto",
    "head.transition_deviation": 1.0,
    "head.loss_mean": "sentence",
    "training.epochs": 150,
    "training.batch_sentences": 32,
    "training.optimizer": "sgd",
    "training.learning_rate": 0.1,
    "training.clip": 5.0,
    "training.schedule": "plateau",
    "training.decay": 0.5,
    "training.patience": 2,
    "training.min_learning_rate": 1e-4,
}

_CPU_TAGGER = CPU | {
    "inputs.scale_vectors": True,
    "encoder.projection": 0,
    "encoder.input_dropout": 0.3,
    "encoder.dropout": 0.25,
    "head.transition_deviation": 0.0,
}

_FAST_TAGGER: Settings = FAST | {
    "encoder.input_dropout": 0.3,
    "encoder.layers": 1,
    "encoder.dropout": 0.25,
    "head.lemmas": "auto",
    "training.epochs": 15,
}


class TaggerTask(NetworkTask):
    """Learns each tag column with a CRF and, beyond the paper, lemmas."""

    name = "tagger"
    presets = {"paper": _PAPER_TAGGER, "cpu": _PAPER_TAGGER | _CPU_TAGGER, "fast": _FAST_TAGGER}
    reads = (
        *NetworkTask.reads,
        *("head.columns", "head.lemmas", "head.lexicon", "head.plain_lemmas"),
        *("head.transition_deviation", "head.loss_mean"),
    )
    uses_root = False

    def fit_config(self, config: Config, sentences: Sequence[Sentence], source: str) -> Config:
        if (asked := config.head.columns) in ("none", *SPAN_COLUMNS):
            raise InputError(f"a tagger cannot have head.columns={asked}")
        wanted = [asked] if asked in TAG_COLUMNS else TAG_COLUMNS
        present = [column for column in wanted if has_column(sentences, column)]
        if not present:
            names = " or ".join(COLUMN_NAMES[column] for column in wanted)
            raise InputError(f"cannot train a tagger: most words in {source} have no {names}")
        if config.inputs.tags != "none":
            raise InputError("a tagger cannot read tags as its input; set inputs.tags=none")
        both = asked == "all" and len(present) > 1
        lemmas = bool(config.head.lemmas) and has_column(sentences, "lemma")
        if config.head.lemmas is True and not lemmas:
            raise InputError(f"head.lemmas is true, but most words in {source} have no lemma")
        return config.updated(
            {"head.columns": "all" if both else present[-1], "head.lemmas": lemmas}
        )

    def collect_labels(self, config: Config, sentences: Sequence[Sentence]) -> Vocabularies:
        tags = {
            column: sorted({getattr(token, column) for s in sentences for token in s} - {BLANK})
            for column in TAG_COLUMNS
            if config.head.columns in ("all", column)
        }
        if not config.head.lemmas:
            return tags
        return tags | collect_lemma_labels(sentences, list(tags), config.head.lexicon)

    def heads(self, config: Config, labels: Vocabularies) -> list[Head]:
        per_sentence = config.head.loss_mean == "sentence"
        heads: list[Head] = [
            TagHead(column, labels[column], per_sentence, config.head.transition_deviation)
            for column in self.metrics(labels)
        ]
        if "lemma" in labels:
            heads.append(LemmaHead(labels, per_sentence=per_sentence))
        return heads

    def metrics(self, labels: Vocabularies) -> list[str]:
        return [column for column in TAG_COLUMNS if column in labels]


class TagHead(WordHead):
    """One column of tags, through a CRF.

    With `per_sentence`, the loss is averaged over sentences and not over words. The CRF's initial
    weights have the standard deviation `transition_deviation`.
    """

    weight_names = ("crf.transitions", "crf.start", "crf.stop")

    def __init__(
        self,
        column: str,
        tags: Sequence[str],
        per_sentence: bool = False,
        transition_deviation: float = 0.0,
    ) -> None:
        self.name, self.columns = column, (column,)
        self.labels, self._ids = tags, {tag: index for index, tag in enumerate(tags)}
        self._per_sentence, self.transition_deviation = per_sentence, transition_deviation

    def gold_tags(self, sentence: Sentence) -> list[str]:
        """Return the tag that each word is given, or `_`."""
        return [getattr(token, self.name) for token in sentence]

    def decoding_weights(self, *crf: np.ndarray) -> list[np.ndarray]:
        """Return the CRF's transition, start and stop scores as the decoder uses them."""
        return list(crf)

    def force(self, scores: np.ndarray, tags: Sequence[str]) -> None:
        """Change the scores so that a word whose tag is given can get no other."""
        # scores: [length, tags]
        for position, tag in enumerate(tags):
            if tag != BLANK and (given := self._ids.get(tag)) is not None:
                scores[position] = IMPOSSIBLE
                scores[position, given] = 0

    def targets(self, sentences: Sequence[Sentence]) -> list[np.ndarray]:
        """Return the tags that each word allows, [length, batch, tags], and the loss's weight."""
        # [length, batch, tags]; an unknown tag allows all.
        allowed = np.ones((max(map(len, sentences)), len(sentences), len(self.labels)), np.float32)
        for row, sentence in enumerate(sentences):
            for position, gold in enumerate(self.gold_tags(sentence)):
                if (tag := self._ids.get(gold)) is not None:
                    allowed[position, row] = 0
                    allowed[position, row, tag] = 1
        items = len(sentences) if self._per_sentence else sum(map(len, sentences))
        return [allowed, np.array([1 / items], np.float32)]

    def decode(self, scores: np.ndarray, sentences: Sequence[Sentence], *crf: np.ndarray) -> None:
        (column,) = self.columns
        for row, sentence in enumerate(sentences):
            self.force(scores[:, row], self.gold_tags(sentence))
        paths = viterbi(scores, [len(sentence) for sentence in sentences], *crf)
        for row, (sentence, path) in enumerate(zip(sentences, paths, strict=True)):
            own = scores[: len(sentence), row]  # [words, tags]
            if sentence[0].probabilities is not None:
                own = marginal_scores(own, *crf)
            for token, tag, its_scores in zip(sentence, path, own, strict=True):
                if not token.has(column):
                    setattr(token, column, self.labels[tag])
                    note_probability(token, column, its_scores, tag)


def viterbi(
    emissions: np.ndarray,
    lengths: list[int],
    transitions: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
) -> list[list[int]]:
    """Return each sentence's best sequence of tags, as indices."""
    # emissions: [length, batch, tags], transitions: [previous, next], start, stop: [tags]
    best = np.empty(emissions.shape)  # the score of the best path that ends in each tag
    best[0], moves = start + emissions[0], transitions.astype(np.float64)
    for word in range(1, len(best)):
        best[word] = (best[word - 1, :, :, None] + moves).max(axis=1) + emissions[word]
    paths, last = np.zeros(best.shape[:2], int), np.array(lengths)[:, None] - 1
    onward = np.zeros(best.shape[1:])  # [batch, tags]: from each tag to the chosen next one
    for word in reversed(range(len(best))):
        paths[word] = (best[word] + np.where(word == last, stop, onward)).argmax(axis=1)
        onward = moves.T[paths[word]]
    return [path[:length] for path, length in zip(paths.T.tolist(), lengths, strict=True)]


def marginal_scores(
    emissions: np.ndarray, transitions: np.ndarray, start: np.ndarray, stop: np.ndarray
) -> np.ndarray:
    """Return the log of the summed weight of all paths through each tag, [words, tags].

    This is the forward-backward algorithm, for one sentence. `emissions` is [words, tags].
    """
    before, after = [start], [stop]
    for earlier, later in zip(emissions[:-1], emissions[:0:-1], strict=True):
        before.append(np.logaddexp.reduce((before[-1] + earlier)[:, None] + transitions, axis=0))
        after.append(np.logaddexp.reduce(transitions + after[-1] + later, axis=1))
    return np.asarray(np.array(before) + emissions + np.array(after[::-1]))
