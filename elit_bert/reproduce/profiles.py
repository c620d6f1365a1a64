"""How much data and computing the experiments get."""

from collections.abc import Mapping
from dataclasses import dataclass

from elit_bert.embeddings.defaults import CHINESE_BERT, ENGLISH_BERT
from elit_bert.reproduce.datasets import Sizes
from elit_bert.tasks.presets import Settings


@dataclass(frozen=True)
class Profile:
    name: str
    preset: str
    sizes: Sizes
    seeds: tuple[int, ...]
    encoders: Mapping[str, str]  # by language
    settings: Mapping[str, Settings]  # by task; steps are fixed, so that runs can be repeated


_QUICK: Settings = {
    "inputs.layers": "5-8",
    "inputs.min_count": 1,
    "encoder.layers": 1,
    "encoder.size": 96,
    "training.batch_words": 300,
    "training.learning_rate": 0.005,
    "training.eval_steps": 150,
}
_QUICK_PARSER = _QUICK | {"head.arc_size": 128, "head.label_size": 32, "training.steps": 240}

PROFILES = {
    "quick": Profile(
        "quick",
        "fast",
        Sizes(train=500, dev=50, test=200),
        seeds=(1,),
        encoders={"en": ENGLISH_BERT, "zh": CHINESE_BERT},
        settings={
            "tagger": _QUICK | {"head.columns": "xpos", "training.steps": 200},
            "tree": _QUICK_PARSER,
            "graph": _QUICK_PARSER | {"head.child_size": 32, "training.steps": 300},
        },
    )
}
