"""The settings of each task under `paper` and `fast`, as changes to `Config`'s defaults."""

from typing import Any

from elit_bert.config import Config
from elit_bert.errors import InputError

Settings = dict[str, Any]

# He and Choi, Table 15. docs/fidelity.md gives the source of what the table leaves out.
_PAPER_TAGGER: Settings = {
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

# He and Choi, Table 16.
_PAPER_PARSER: Settings = {
    "inputs.layers": "last",
    "inputs.word_key": "lemma",
    "inputs.scale_vectors": True,
    "inputs.min_count": 3,
    "inputs.tags": "auto",
    "inputs.tag_size": 100,
    "inputs.token_dropout": 0.33,
    "encoder.input_dropout": 0.33,
    "encoder.layers": 3,
    "encoder.size": 400,
    "encoder.dropout": 0.33,
    "encoder.recurrent_dropout": 0.33,
    "encoder.init": "orthonormal",
    "head.arc_size": 500,
    "head.label_size": 100,
    "head.dropout": 0.33,
    "training.steps": 50_000,
    "training.batch_words": 5000,
    "training.eval_steps": 100,
    "training.learning_rate": 1e-3,
    "training.beta1": 0.9,
    "training.beta2": 0.9,
    "training.epsilon": 1e-12,
    "training.schedule": "exponential",
    "training.decay": 0.75,
    "training.decay_steps": 5000,
}
_PAPER_TREE: Settings = _PAPER_PARSER | {"training.scorer": "conllx"}
_PAPER_GRAPH: Settings = _PAPER_PARSER | {"head.loss_mean": "pair"}

_FAST: Settings = {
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
_FAST_TAGGER: Settings = _FAST | {
    "encoder.input_dropout": 0.3,
    "encoder.layers": 1,
    "encoder.dropout": 0.25,
    "head.lemmas": "auto",
    "training.epochs": 15,
}
_FAST_TREE: Settings = _FAST | {
    "encoder.input_dropout": 0.15,
    "encoder.residual": True,
    "encoder.size": 160,
    "encoder.dropout": 0.15,
    "head.arc_size": 256,
    "head.label_size": 64,
    "head.dropout": 0.1,
}
_FAST_GRAPH: Settings = _FAST_TREE | {
    "head.child_size": 128,
    "head.split_subtypes": True,
    "head.ranking_weight": 1.0,
    "head.edge_bias": -3.0,
    "head.attach_all": "auto",
    "head.extra_head_margin": 1.0,
}
_JOINT: Settings = _FAST_GRAPH | {
    "inputs.layers": "inner",
    "inputs.standardize": True,
    "encoder.input_dropout": 0.25,
    "encoder.size": 192,
    "encoder.dropout": 0.25,
    "encoder.tagging_size": 384,
    "head.lemmas": "auto",
    "head.label_product": "elementwise",
    "head.label_size": 128,
    "head.child_size": 64,
    "head.dropout": 0.2,
    "training.epochs": 40,
    "training.batch_words": 800,
    "training.min_batches": 60,
    "training.learning_rate": 0.004,
    "training.average": 0.998,
}
_SEGMENTER: Settings = _FAST | {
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

# Alberti et al., with what they leave out taken from Weiss et al. and SyntaxNet. An example is a
# parser state, so `training.batch_sentences` counts those.
_PAPER_TRANSITION: Settings = {
    "inputs.bert": "none",
    "inputs.word_size": 64,
    "inputs.tag_size": 32,
    "transition.weight_deviation": 0.01,
    "transition.l2": 1e-4,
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
_FAST_TRANSITION: Settings = {
    "inputs.bert": "none",
    "inputs.word_key": "lowercase",
    "inputs.word_size": 64,
    "inputs.tag_size": 16,
    "inputs.unknown_rate": 0.05,
    "transition.morph": False,
    "transition.spelling": True,
    "transition.set_size": 24,
    "transition.label_size": 16,
    "transition.first_size": 384,
    "transition.second_size": 160,
    "transition.input_dropout": 0.25,
    "transition.dropout": 0.2,
    "transition.beam": 8,
    "transition.perceptron_epochs": 4,
    "training.epochs": 14,
    "training.batch_sentences": 512,
    "training.learning_rate": 0.002,
    "training.beta2": 0.99,
    "training.epsilon": 1e-8,
    "training.average": 0.999,
}

# For a character model, a "word" is a character. `paper` has the sizes of Flair's news models.
_FAST_CHARLM: Settings = {
    "inputs.word_size": 32,
    "encoder.layers": 1,
    "encoder.size": 256,
    "training.epochs": 5,
    "training.batch_words": 3000,
    "training.min_batches": 20,
    "training.learning_rate": 0.01,
    "training.beta2": 0.98,
    "training.epsilon": 1e-8,
}
_PAPER_CHARLM: Settings = _FAST_CHARLM | {
    "inputs.word_size": 100,
    "encoder.size": 2048,
    "encoder.dropout": 0.1,
    "training.epochs": 10,
    "training.batch_words": 25_000,
    "training.learning_rate": 0.001,
}

_PRESETS = {
    "tagger": {"paper": _PAPER_TAGGER, "fast": _FAST_TAGGER},
    "tree": {"paper": _PAPER_TREE, "fast": _FAST_TREE},
    "graph": {"paper": _PAPER_GRAPH, "fast": _FAST_GRAPH},
    "joint": {"fast": _JOINT},
    "segmenter": {"fast": _SEGMENTER},
    "transition": {"paper": _PAPER_TRANSITION, "fast": _FAST_TRANSITION},
    "charlm": {"paper": _PAPER_CHARLM, "fast": _FAST_CHARLM},
}


def preset_config(task: str, preset: str) -> Config:
    if task not in _PRESETS:
        raise InputError(f"unknown task {task!r}; choose from {', '.join(_PRESETS)}")
    if preset not in _PRESETS[task]:
        raise InputError(f"unknown preset {preset!r}; {task} has {' and '.join(_PRESETS[task])}")
    return Config().updated(_PRESETS[task][preset])


def with_network_of(config: Config, earlier: Config) -> Config:
    """`config` with another model's inputs and layers. What the corpus settles stays open."""
    settings = earlier.model_dump(include={"inputs", "encoder", "head"})
    for name in ("columns", "lemmas", "feats", "tree", "graph", "attach_all"):
        del settings["head"][name]
    return config.updated(settings)
