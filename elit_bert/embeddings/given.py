"""The tags and features that the input already has, as one more input of a joint model.

Such a model predicts these columns, and also reads whichever of their cells are filled. They are
filled only under `--keep-existing`, since prediction otherwise empties them first. Training reveals
a random share of the gold cells, so that one network serves every case, from none to all.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from elit_bert.corpus.columns import TAG_COLUMNS
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK

GIVEN_INPUT = "given"
GIVEN_COLUMNS = (*TAG_COLUMNS, "feats")

# The share of the training sentences that show some cells. It is small, because they teach less
# about reading words alone. But a model that rereads its own tags always parses with tags.
_SHOWING, _SHOWING_IF_REREAD = 0.2, 0.6
_WHOLE_SENTENCES = 0.7  # of those, the share in which every word shows its cells
_SHOWN_COLUMNS = 0.85  # the chance that such a sentence shows a column at all


class GivenCells:
    """Marks each word's given values in a row of zeros and ones. An empty cell marks nothing.

    Each feature has a place of its own, so `Case=Acc` counts even in a FEATS that is new.

    Args:
        labels: The model's labels. Only the columns that it predicts are read.
        rereads: Whether the model has `inputs.reread_tags`.

    Attributes:
        entries: The name of each place, such as `upos NOUN` or `feats Case=Acc`.
    """

    def __init__(self, labels: Mapping[str, Sequence[str]], rereads: bool = False) -> None:
        self._showing = _SHOWING_IF_REREAD if rereads else _SHOWING
        self._columns = [column for column in GIVEN_COLUMNS if column in labels]
        found = {e for c in self._columns for label in labels[c] for e in _entries(c, label)}
        self.entries = sorted(found) or [BLANK]  # MXNet has no empty arrays.
        self._places = {entry: place for place, entry in enumerate(self.entries)}

    def mark(
        self, marks: np.ndarray, sentences: Sequence[Sentence], random: np.random.Generator | None
    ) -> None:
        """Set the places of the given values to 1.

        Args:
            marks: Zeros, [words, batch, entries].
            sentences: The batch.
            random: In training, it chooses the cells to reveal. With None, all are read.
        """
        for row, sentence in enumerate(sentences):
            for column, words in self._shown_words(len(sentence), random):
                for word in words:
                    if (label := getattr(sentence.tokens[word], column)) != BLANK:
                        places = map(self._places.get, _entries(column, label))
                        marks[word, row, [place for place in places if place is not None]] = 1

    def _shown_words(
        self, length: int, random: np.random.Generator | None
    ) -> Iterator[tuple[str, Sequence[int]]]:
        """Yield the columns that a sentence shows, each with the words that show it."""
        if random is None:
            yield from ((column, range(length)) for column in self._columns)
        elif random.random() < self._showing:
            share = 1 if random.random() < _WHOLE_SENTENCES else random.random()
            words = np.flatnonzero(random.random(length) < share).tolist()
            yield from ((c, words) for c in self._columns if random.random() < _SHOWN_COLUMNS)


def _entries(column: str, label: str) -> list[str]:
    values = label.split("|") if column == "feats" else [label]
    return [f"{column} {value}" for value in values if value != BLANK]
