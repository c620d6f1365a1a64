"""Jackknifing: predict a parser's input tags, each by a model that never saw the sentence.

`compare --folds` and `review` divide a corpus into the same folds.
"""

import logging
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from elit_bert import api
from elit_bert.corpus.contents import content_digest
from elit_bert.corpus.sentence import Sentence
from elit_bert.errors import InputError
from elit_bert.storage.files import digest, read_json, write_json

log = logging.getLogger(__name__)

FOLDS = 10


class Fold(NamedTuple):
    """One round of cross-validation."""

    train: list[Sentence]
    held_out: list[Sentence]

    def without_copies(self) -> "Fold":
        """Return the fold without the training sentences that have a held-out one's words."""
        unseen = {tuple(sentence.forms) for sentence in self.held_out}
        return self._replace(train=[s for s in self.train if tuple(s.forms) not in unseen])


def split_into_folds(sentences: Sequence[Sentence], count: int) -> list[Fold]:
    """Hold out each part of a corpus in turn. Parts are contiguous, so documents stay together.

    Args:
        sentences: The corpus. The held-out parts have all its sentences, in their order.
        count: The number of folds.
    """
    if count < 2:
        raise InputError(f"--folds must be at least 2, not {count}")
    if len(sentences) < count:
        raise InputError(f"{len(sentences)} training sentences are too few for {count} folds")
    edges = [len(sentences) * edge // count for edge in range(count + 1)]
    return [
        Fold([*sentences[:start], *sentences[stop:]], list(sentences[start:stop]))
        for start, stop in pairwise(edges)
    ]


class Target(NamedTuple):
    """The columns to predict, and the model that can."""

    columns: tuple[str, ...]
    task: str
    settings: Mapping[str, Any]
    folds: int = FOLDS


TAGS_AND_LEMMAS = Target(("xpos", "lemma"), "tagger", {"head.columns": "xpos"})
_LEMMAS = Target(("lemma",), "tagger", {"head.lemmas": True})
# Only a joint model learns FEATS. Five folds are what Alberti et al. use for their tags.
FEATS = Target(
    ("feats",),
    "joint",
    {"head.columns": "upos", "head.lemmas": False, "head.tree": False, "head.graph": False}
    | {"inputs.given_size": 0},
    folds=5,
)


def upos_by(bert: str) -> Target:
    """Return the target of predicting UPOS with a tagger that reads this BERT."""
    settings = {"head.columns": "upos", "head.lemmas": False, "inputs.bert": bert}
    return Target(("upos",), "tagger", settings, folds=5)


class Jackknife(NamedTuple):
    """Trains taggers on folds of a corpus, and fills in their predictions.

    They read BERT only if the target says so. Otherwise BERT would reach a Baseline through its
    tags.
    """

    folder: Path  # keeps the taggers and their predictions, so that the work is done once
    settings: Mapping[str, Any]  # over the `fast` preset
    device: str

    def annotate(
        self, splits: Mapping[str, Sequence[Sentence]], target: Target = TAGS_AND_LEMMAS
    ) -> dict[str, list[Sentence]]:
        """Return copies with those of the target's columns predicted that `train` has.

        `splits` has at least `train` and `dev`. Each fold of `train` is done by a model of the
        other folds, and the other splits by a model of all.
        """
        train, dev = splits["train"], splits["dev"]
        folds = split_into_folds(train, target.folds)
        digests = {name: content_digest(sentences) for name, sentences in splits.items()}
        teaching = [dict(self.settings), target, digests["train"], digests["dev"]]
        done = {name: [s.copy() for s in sentences] for name, sentences in splits.items()}
        for name, sentences in done.items():
            path = self.folder / "predicted" / f"{digest([teaching, name, digests[name]])}.json"
            if path.exists():
                _restore(sentences, target.columns, path)
                continue
            if name == "train":
                for number, copies in enumerate(split_into_folds(sentences, target.folds)):
                    log.info("jackknifing, fold %d of %d", number + 1, target.folds)
                    self._fill(copies.held_out, folds[number].train, dev, target)
            else:
                self._fill(sentences, train, dev, target)
            _store(sentences, target.columns, path)
        return done

    def lemmatize(self, sentences: Sequence[Sentence], teacher: Sequence[Sentence]) -> None:
        """Fill in lemmas, in place, with a model of another corpus."""
        self._fill(sentences, teacher, None, _LEMMAS)

    def _fill(
        self,
        sentences: Sequence[Sentence],
        train: Sequence[Sentence],
        dev: Sequence[Sentence] | None,
        target: Target,
    ) -> None:
        """Train a model on `train`, and write its predictions into `sentences`."""
        # The recorded results are those of parsers that read lemmas made without a lexicon.
        settings = {"head.lexicon": False, "inputs.plain_forms": False}
        settings |= {**self.settings, **target.settings}
        out = self.folder / digest([settings, content_digest(train), content_digest(dev or ())])
        bert = target.settings.get("inputs.bert", "none")
        model = api.train(
            target.task, train, out, dev=dev, settings=settings, bert=bert, device=self.device
        )
        columns = [column for column in target.columns if column in model.columns]
        predictions = model.predict(sentence.forms for sentence in sentences)
        for sentence, predicted in zip(sentences, predictions, strict=True):
            for token, guess in zip(sentence, predicted, strict=True):
                for name in columns:
                    setattr(token, name, getattr(guess, name))


def _store(sentences: Sequence[Sentence], columns: Sequence[str], path: Path) -> None:
    tokens = [token for sentence in sentences for token in sentence]
    write_json(path, {column: [getattr(token, column) for token in tokens] for column in columns})


def _restore(sentences: Sequence[Sentence], columns: Sequence[str], path: Path) -> None:
    tokens, stored = [token for sentence in sentences for token in sentence], read_json(path)
    try:
        for column in columns:
            for token, value in zip(tokens, stored[column], strict=True):
                setattr(token, column, value)
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path} is damaged; delete it") from None
