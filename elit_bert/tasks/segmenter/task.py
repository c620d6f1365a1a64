"""The segmenter's preset, its training data and its task heads.

One task head scores the ends of tokens, and one the ends of sentences. `boundaries.py` decodes
their scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from elit_bert.config import Config, Settings
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK
from elit_bert.embeddings.features import Vocabularies
from elit_bert.errors import InputError
from elit_bert.scoring.scorers import Counts
from elit_bert.scoring.universal import count_aligned
from elit_bert.tasks.base import FAST, ClassHead, Head, NetworkTask
from elit_bert.tasks.segmenter import lexicon
from elit_bert.tasks.segmenter.atoms import INSIDE, LAST, SPACED
from elit_bert.tasks.segmenter.junctions import JUNCTIONS, collect_junctions
from elit_bert.tasks.segmenter.splits import WHOLE

_SEGMENTER: Settings = FAST | {
    "inputs.bert": "none",
    "inputs.layers": "middle",
    "inputs.standardize": True,
    "inputs.word_size": 32,
    "inputs.spelling_size": 8,
    "inputs.hint_size": 8,
    "inputs.tag_size": 8,
    "encoder.input_dropout": 0.15,
    "encoder.size": 64,
    "encoder.dropout": 0.15,
    "training.epochs": 12,
    "training.batch_words": 1000,
    "training.learning_rate": 0.006,
}
_ATOMS_AN_EPOCH, _MOST_ROUNDS = 100_000, 8  # A smaller corpus is read in several orders.
_TAG_WEIGHT = 0.1  # of the tags in the loss


class SegmenterTask(NetworkTask):
    """Learns where tokens and sentences end, and how multiword tokens are split."""

    name = "segmenter"
    presets = {"fast": _SEGMENTER}
    reads = (*NetworkTask.reads, "head.abbreviations")
    fine_tuning = {}
    reads_text, uses_root = True, False

    def fit_config(self, config: Config, sentences: Sequence[Sentence], source: str) -> Config:
        if not lexicon.shows_raw_text(sentences):
            raise InputError(
                f"cannot train a segmenter: {source} has neither `# text` lines nor SpaceAfter=No, "
                "so its raw text is unknown"
            )
        own = {"inputs.tags": "none", "inputs.word_key": "form", "inputs.plain_forms": True}
        return config.updated(own)

    def prepare_corpus(
        self, config: Config, train: list[Sentence], dev: list[Sentence]
    ) -> tuple[Config, list[Sentence], list[Sentence]]:
        """Turn the training data into windows of atoms. Dev stays, to be scored from raw text."""
        paragraphs = lexicon.labelled_paragraphs(train)
        text = [atoms for paragraph in paragraphs for atoms in paragraph]
        lexicon.add_training_hints(text, config.head.abbreviations.split())
        rounds = min(_MOST_ROUNDS, -(-_ATOMS_AN_EPOCH // sum(map(len, text))))
        windows = lexicon.windows(paragraphs, rounds)
        # What is rare in the corpus must stay unknown, however often the corpus is read.
        if (least := config.inputs.min_count) > 1:
            least = max(least, rounds + 1)
        own = {"inputs.tags": "upos", "inputs.min_count": least}
        read = [Sentence(atoms, format=train[0].format) for atoms in windows]
        return config.updated(own), read, dev

    def collect_labels(self, config: Config, sentences: Sequence[Sentence]) -> Vocabularies:
        """Return the splitting rules and the lexicon of the treebank's own sentences."""
        text = [atoms for each in lexicon.labelled_paragraphs(sentences) for atoms in each]
        atoms = [atom for sentence in text for atom in sentence]
        has_spaces = any(atom.xpos == INSIDE and atom.upos == SPACED for atom in atoms)
        return {
            "splits": sorted({INSIDE, WHOLE, *(atom.xpos for atom in atoms)}),
            JUNCTIONS: collect_junctions(sentences),
            "within tokens": [SPACED] if has_spaces else [],
            "tags": sorted({atom.lemma for atom in atoms} - {BLANK}),
            **lexicon.concealed_lexicon(lexicon.collect_lexicon(text)),
            **lexicon.collect_conventions(text),
        }

    def heads(self, config: Config, labels: Vocabularies) -> list[Head]:
        ends = [_BoundaryHead("xpos", labels["splits"]), _BoundaryHead("deprel", [INSIDE, LAST])]
        return [*ends, _HelpingTagHead("lemma", labels["tags"])] if labels.get("tags") else [*ends]

    def metrics(self, labels: Vocabularies) -> list[str]:
        return ["words", "sentences"]

    def count(self, config: Config, gold: Sequence[Sentence], found: Sequence[Sentence]) -> Counts:
        return count_aligned(gold, found, None) if any(gold) else {}


@dataclass(slots=True)
class AtomWindow(Sentence):
    """The atoms that the network reads at once in prediction.

    Attributes:
        kept: Those that it decides. The others are their context.
        scores: Their scores by the task head's name, each [kept atoms, labels].
    """

    kept: slice = field(default_factory=lambda: slice(None))
    scores: dict[str, np.ndarray] = field(default_factory=dict)


class _BoundaryHead(ClassHead):
    """Leaves its scores with each window, since a whole block's boundaries are decoded at once."""

    def decode(self, scores: np.ndarray, sentences: Sequence[Sentence], *_: np.ndarray) -> None:
        for row, window in enumerate(sentences):
            assert isinstance(window, AtomWindow)
            window.scores[self.name] = scores[window.kept, row].copy()


class _HelpingTagHead(ClassHead):
    """Learns UPOS tags only so that the encoder knows some grammar, which shows unmarked ends."""

    def targets(self, sentences: Sequence[Sentence]) -> list[np.ndarray]:
        gold, weights = super().targets(sentences)
        return [gold, _TAG_WEIGHT * weights]

    def decode(self, scores: np.ndarray, sentences: Sequence[Sentence], *_: np.ndarray) -> None:
        """Do nothing: the tags are no part of the output."""
