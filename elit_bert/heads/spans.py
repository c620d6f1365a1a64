"""Entities or chunks, through a CRF that tags each word with its place in a span."""

from collections.abc import Sequence

import numpy as np

from elit_bert.corpus.sentence import BLANK, Sentence
from elit_bert.corpus.span_labels import OUTSIDE, WordSpan, read_spans, span_label, write_spans
from elit_bert.heads.base import IMPOSSIBLE, note_probability
from elit_bert.heads.tags import TagHead
from elit_bert.heads.viterbi import marginal_scores, viterbi


class SpanHead(TagHead):
    """Its own tags are BIOES, and it writes `scheme`. A higher `bias` finds more spans."""

    def __init__(self, column: str, types: Sequence[str], scheme: str, bias: float) -> None:
        tags = [OUTSIDE, *(span_label(letter, kind) for kind in types for letter in "BIES")]
        super().__init__(column, tags, per_sentence=False)
        self._types, self._scheme = set(types), scheme
        letters, kinds = np.array([tag[0] for tag in tags]), np.array([tag[2:] for tag in tags])
        goes_on, is_unfinished = np.isin(letters, ["I", "E"]), np.isin(letters, ["B", "I"])
        is_legal = np.where(is_unfinished[:, None], goes_on & (kinds[:, None] == kinds), ~goes_on)
        bonus = bias * np.isin(letters, ["B", "S"])  # once for each span
        self._changes = (
            IMPOSSIBLE * ~is_legal + bonus,  # [previous, next]
            IMPOSSIBLE * goes_on + bonus,
            IMPOSSIBLE * is_unfinished,
        )

    def decoding_weights(self, *crf: np.ndarray) -> list[np.ndarray]:
        return [weights + change for weights, change in zip(crf, self._changes, strict=True)]

    def gold_tags(self, sentence: Sentence) -> list[str]:
        return self._own_tags(sentence.span_labels(self.name))

    def _own_tags(self, labels: Sequence[str]) -> list[str]:
        """A word without a label stays so. A span of another type than ours counts as none."""
        spans = [span for span in read_spans(labels) if span.type in self._types]
        tags = write_spans(spans, len(labels), "bioes")
        return [BLANK if label == BLANK else tag for label, tag in zip(labels, tags, strict=True)]

    def decode(self, scores: np.ndarray, sentences: Sequence[Sentence], *crf: np.ndarray) -> None:
        legal = self.decoding_weights(*crf)
        given = [[getattr(token, self.name) for token in sentence] for sentence in sentences]
        for row, labels in enumerate(given):
            self.force(scores[:, row], self._own_tags(labels))
        paths = viterbi(scores, [len(sentence) for sentence in sentences], *legal)
        for row, (sentence, labels, path) in enumerate(zip(sentences, given, paths, strict=True)):
            if sentence[0].probabilities is not None:
                marginals = marginal_scores(scores[: len(sentence), row], *legal)
                for token, tag, its_scores in zip(sentence, path, marginals, strict=True):
                    if not token.has(self.name):
                        note_probability(token, self.name, its_scores, tag)
            if BLANK in labels:
                found = read_spans(self.labels[tag] for tag in path)
                self._write(sentence, {*found, *read_spans(labels)})

    def _write(self, sentence: Sentence, spans: set[WordSpan]) -> None:
        labels = write_spans(spans, len(sentence), self._scheme)
        for token, label in zip(sentence, labels, strict=True):
            setattr(token, self.name, label)
