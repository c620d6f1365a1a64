"""The transition parser's presets and labels. The parser itself is in `transition/`."""

from collections.abc import Sequence

from elit_bert.config import Config, InputConfig, Settings
from elit_bert.corpus.columns import TAG_COLUMNS
from elit_bert.corpus.contents import has_column, has_features, is_projective, tree_fault
from elit_bert.corpus.formats.table import allows_several_roots
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK
from elit_bert.embeddings.features import Vocabularies
from elit_bert.errors import InputError
from elit_bert.tasks.base import Task
from elit_bert.tasks.tree import ArcLabels

# Alberti et al., with what they leave out taken from Weiss et al. and SyntaxNet. An example is a
# parser state, so `training.batch_sentences` and `training.batch_words` count those.
_PAPER_TRANSITION: Settings = {
    "inputs.plain_forms": True,
    "inputs.bert": "none",
    "inputs.word_size": 64,
    "inputs.tag_size": 32,
    "transition.weight_deviation": 0.01,
    "transition.l2": 1e-4,
    "transition.tagger_odds": 0.0,
    "training.epochs": 12,
    "training.batch_sentences": 32,
    "training.optimizer": "sgd",
    "training.learning_rate": 0.05,
    "training.momentum": 0.9,
    "training.average": 0.9999,
    "training.schedule": "stepwise",
    "training.decay": 0.96,
    "training.decay_epochs": 0.2,
}
# The paper's model at a size that a CPU trains in minutes.
_CPU_TRANSITION: Settings = _PAPER_TRANSITION | {
    "inputs.unknown_rate": 0.15,
    "inputs.word_size": 32,
    "inputs.tag_size": 16,
    "transition.set_size": 16,
    "transition.label_size": 16,
    "transition.first_size": 200,
    "transition.second_size": 200,
    "transition.weight_deviation": 0.0,
    "transition.l2": 0.0,
    "transition.input_dropout": 0.35,
    "transition.dropout": 0.15,
    "transition.beam": 8,
    "transition.perceptron_epochs": 60,
    "transition.perceptron_rate": 0.0007,
    "training.epochs": 40,
    "training.batch_sentences": 256,
    "training.stop_after": 5,  # The dev files are small.
    "training.min_gain": 0.1,
    "training.optimizer": "adam",
    "training.schedule": "exponential",
    "training.decay": 0.5,
    "training.decay_epochs": 4,
    "training.learning_rate": 0.003,
    "training.beta2": 0.99,
    "training.epsilon": 1e-8,
    "training.average": 0.99,
}
_FAST_TRANSITION: Settings = {
    "inputs.plain_forms": True,
    "inputs.bert": "none",
    "inputs.word_key": "lowercase",
    "inputs.word_size": 64,
    "inputs.tag_size": 16,
    "inputs.unknown_rate": 0.15,
    "transition.swap": "auto",
    "transition.spelling": True,
    "transition.affixes": True,
    "transition.set_size": 24,
    "transition.label_size": 16,
    "transition.first_size": 384,
    "transition.second_size": 160,
    "transition.input_dropout": 0.33,
    "transition.dropout": 0.25,
    "transition.beam": 8,
    "transition.temperature": "auto",
    "transition.perceptron_epochs": 4,
    "transition.perceptron_rate": 0.0003,
    "training.epochs": 14,
    "training.batch_words": 512,
    "training.min_batches": 80,
    "training.learning_rate": 0.003,
    "training.beta2": 0.99,
    "training.epsilon": 1e-8,
    "training.average": 0.999,
}

_UNREAD_INPUTS = (
    *("scale_vectors", "spelling_size", "character_size", "hint_size", "token_dropout"),
    *("words", "tags", "flair_forward", "flair_backward", "mix_layers", "standardize"),  # refused
)

# With fewer non-projective trees than this, `transition.swap=auto` lifts their arcs instead.
_CROSSING_SHARE = 0.15

# Some formats allow several roots. Later ones depend on the first, with this after their label.
FURTHER_ROOT = "\troot"


class TransitionTask(Task):
    """Learns one tag column and dependency trees with Alberti et al.'s parser."""

    name = "transition"
    presets = {"paper": _PAPER_TRANSITION, "cpu": _CPU_TRANSITION, "fast": _FAST_TRANSITION}
    reads = (
        *(f"inputs.{name}" for name in InputConfig.model_fields if name not in _UNREAD_INPUTS),
        *("transition.", "training."),
    )

    def fit_config(self, config: Config, sentences: Sequence[Sentence], source: str) -> Config:
        own, inputs = config.transition, config.inputs
        wanted = TAG_COLUMNS[::-1] if own.tags == "auto" else (own.tags,)
        tags = next((column for column in wanted if has_column(sentences, column)), None)
        if not has_column(sentences, "head") or tags is None:
            lacking = "head" if tags else " or ".join(map(str.upper, wanted))
            raise InputError(
                f"cannot train a transition parser: most words in {source} have no {lacking}"
            )
        morph = own.morph
        if morph == "auto":
            morph = "predicted" if own.model == "neural" and has_features(sentences) else False
        if morph and not has_features(sentences):
            raise InputError(f"transition.morph is {str(morph).lower()}, but {source} has no FEATS")
        if inputs.flair_forward != "none" or inputs.tags != "none" or not inputs.words:
            raise InputError(
                "a transition parser reads words and its own tagger's tags; it takes no --flair, "
                "inputs.tags or inputs.words=false"
            )
        if inputs.mix_layers or inputs.standardize:
            raise InputError("a transition parser takes no inputs.mix_layers or inputs.standardize")
        if own.model == "linear" and (inputs.bert != "none" or not own.perceptron_epochs):
            raise InputError("the linear model takes no --bert, and needs perceptron epochs")
        swap = _needs_swap(sentences) if own.swap == "auto" else own.swap
        settled = {"transition.tags": tags, "transition.morph": morph, "transition.swap": swap}
        return config.updated(settled)

    def collect_labels(self, config: Config, sentences: Sequence[Sentence]) -> Vocabularies:
        column = config.transition.tags
        tags = {getattr(token, column) for sentence in sentences for token in sentence} - {BLANK}
        arcs = ((h, label) for s in sentences for h, label in single_rooted(s) if h is not None)
        return {column: sorted(tags), **ArcLabels.collect(arcs)._asdict()}

    def metrics(self, labels: Vocabularies) -> list[str]:
        return ["las"]

    def learns_arcs(self, config: Config, sentences: Sequence[Sentence]) -> bool:
        return True

    def fault(self, sentence: Sentence) -> str | None:
        joined = sentence.copy()
        for token, (head, _) in zip(joined, single_rooted(sentence), strict=True):
            token.head = head
        return tree_fault(joined)


def _needs_swap(sentences: Sequence[Sentence]) -> bool:
    trees = [s for s in sentences if all(token.head is not None for token in s)]
    return sum(not is_projective(tree) for tree in trees) > _CROSSING_SHARE * len(trees)


def single_rooted(sentence: Sentence) -> list[tuple[int | None, str]]:
    """Return each word's head and label, with any further root attached to the first."""
    arcs = [(token.head, token.deprel) for token in sentence]
    if allows_several_roots(sentence):
        roots = [index for index, (head, _) in enumerate(arcs) if head == 0]
        for index in roots[1:]:
            arcs[index] = (roots[0] + 1, arcs[index][1] + FURTHER_ROOT)
    return arcs
