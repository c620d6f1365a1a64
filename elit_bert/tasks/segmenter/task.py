"""What a treebank teaches a segmenter.

Its text becomes pseudo-sentences of atoms. An atom's `xpos` says whether a token ends with it and
how that is split into words, and its `deprel` whether a sentence ends.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from elit_bert.config import Config, Settings
from elit_bert.corpus.sentence import NO_SPACE, Sentence, Token
from elit_bert.errors import InputError
from elit_bert.heads.base import Head
from elit_bert.heads.classes import ClassHead
from elit_bert.inputs.features import Vocabularies
from elit_bert.scoring.counts import Count, Counts
from elit_bert.tasks.base import NetworkTask
from elit_bert.tasks.presets import FAST
from elit_bert.tasks.segmenter.atoms import SPACED, as_tokens, find_atoms, is_unspaced
from elit_bert.tasks.segmenter.splits import Split, find_split

_SEGMENTER: Settings = FAST | {
    "inputs.bert": "none",
    "inputs.layers": "middle",
    "inputs.standardize": True,
    "inputs.word_size": 32,
    "inputs.spelling_size": 8,
    "inputs.tag_size": 8,
    "encoder.input_dropout": 0.15,
    "encoder.size": 64,
    "encoder.dropout": 0.15,
    "training.epochs": 12,
    "training.batch_words": 1000,
    "training.learning_rate": 0.006,
}
INSIDE, LAST = "inside", "last"
WINDOW = 120  # atoms
_BREAKS = ("# newpar", "# newdoc")


class SegmenterTask(NetworkTask):
    name = "segmenter"
    presets = {"fast": _SEGMENTER}
    uses_root = False

    def fit_config(self, config: Config, sentences: Sequence[Sentence], source: str) -> Config:
        if not _shows_spacing(sentences) and not _is_unspaced(sentences):
            raise InputError(
                f"cannot train a segmenter: {source} has neither `# text` lines nor SpaceAfter=No, "
                "so its raw text is unknown"
            )
        return config.updated({"inputs.tags": "none", "inputs.word_key": "form"})

    def prepare_corpus(
        self, config: Config, train: list[Sentence], dev: list[Sentence]
    ) -> tuple[Config, list[Sentence], list[Sentence]]:
        run_together = not _shows_spacing(train)
        train, dev = (list(_windows(sentences, run_together)) for sentences in (train, dev))
        return config.updated({"inputs.tags": "upos"}), train, dev

    def collect_labels(self, config: Config, sentences: Sequence[Sentence]) -> Vocabularies:
        atoms = [atom for sentence in sentences for atom in sentence]
        has_spaces = any(atom.xpos == INSIDE and atom.upos == SPACED for atom in atoms)
        return {
            "splits": sorted({INSIDE, Split().to_label(), *(atom.xpos for atom in atoms)}),
            "within tokens": [SPACED] if has_spaces else [],
        }

    def heads(self, config: Config, labels: Vocabularies) -> list[Head]:
        return [
            _TokenHead("xpos", labels["splits"]),
            ClassHead("deprel", [INSIDE, LAST]),
        ]

    def metrics(self, labels: Vocabularies) -> list[str]:
        return ["token ends", "sentence ends"]

    def count(self, config: Config, gold: Sequence[Sentence], found: Sequence[Sentence]) -> Counts:
        """An F1 over the ends alone."""
        pairs = [pair for g, f in zip(gold, found, strict=True) for pair in zip(g, f, strict=True)]
        counts = {}
        for metric, column in zip(self.metrics({}), ("xpos", "deprel"), strict=True):
            values = [(getattr(g, column), getattr(f, column)) for g, f in pairs]
            hits = sum(ours == theirs != INSIDE for ours, theirs in values)
            counts[metric] = Count(2 * hits, sum(v != INSIDE for both in values for v in both))
        return counts if pairs else {}


class _TokenHead(ClassHead):
    """It takes the best rule that fits the token's text."""

    def decode(self, scores: np.ndarray, sentences: Sequence[Sentence], *_: np.ndarray) -> None:
        plain = (INSIDE, Split().to_label())
        for row, choices in enumerate(scores.argmax(axis=2).T.tolist()):
            form = ""
            for position, (atom, best) in enumerate(zip(sentences[row], choices, strict=False)):
                form, atom.xpos = form + atom.form, self.labels[best]
                if atom.xpos not in plain:
                    ranked = (self.labels[index] for index in np.argsort(-scores[position, row]))
                    ends = (label for label in ranked if label != INSIDE)
                    atom.xpos = next(label for label in ends if Split.from_label(label).apply(form))
                form = form if atom.xpos == INSIDE else ""


def _shows_spacing(sentences: Sequence[Sentence]) -> bool:
    return any(
        any(text.startswith("# text") for text in s.comments) or any(NO_SPACE in t.misc for t in s)
        for s in sentences
    )


def _is_unspaced(sentences: Sequence[Sentence]) -> bool:
    firsts = [token.form[0] for sentence in sentences[:500] for token in sentence]
    return 2 * sum(map(is_unspaced, firsts)) > len(firsts)


def _windows(sentences: Sequence[Sentence], run_together: bool) -> Iterator[Sentence]:
    """A paragraph is cut anywhere, so that the end of a window says nothing."""
    atoms: list[Token] = []
    for sentence, following in zip(sentences, [*sentences[1:], None], strict=False):
        atoms += _labelled_atoms(sentence, run_together)
        if following is None or any(c.startswith(_BREAKS) for c in following.comments):
            for start in range(0, len(atoms), WINDOW):
                yield Sentence(atoms[start : start + WINDOW], source=sentence.source)
            atoms = []


def _labelled_atoms(sentence: Sentence, run_together: bool) -> list[Token]:
    if not (tokens := sentence.surface()):
        return []
    text = "".join(token.form for token in tokens) if run_together else sentence.text
    atoms = find_atoms(text)
    # A letter stands for the next sentence, where that follows without a space.
    joined = run_together or not tokens[-1].is_spaced
    labelled = as_tokens(text + "a" if joined else text, atoms)
    label_at, seen = {}, 0  # by the number of characters so far, without spaces
    for token in tokens:
        seen += len("".join(token.form.split()))
        label_at[seen] = find_split(token.form, [sentence[n].form for n in token.words]).to_label()
    seen = 0
    for atom in labelled:
        seen += len(atom.form)
        atom.xpos, atom.deprel = label_at.get(seen, INSIDE), INSIDE
    for atom in labelled[-1:]:
        atom.deprel = LAST
    return labelled
