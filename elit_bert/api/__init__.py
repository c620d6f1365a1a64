"""The public functions. Each command is one call of these, or of those in `data` or `reproduce`.

Modules that need NumPy or a runtime are imported inside the functions. That keeps
`import elit_bert` fast, and lets `threads` take effect before those libraries start.
"""

from elit_bert.api.corpora import convert, evaluate, read, show, write
from elit_bert.api.prediction import diagnose, export, load, load_spacy, predict, predict_to
from elit_bert.api.training import build_config, embed, train, train_charlm

__all__ = [
    "build_config",
    "convert",
    "diagnose",
    "embed",
    "evaluate",
    "export",
    "load",
    "load_spacy",
    "predict",
    "predict_to",
    "read",
    "show",
    "train",
    "train_charlm",
    "write",
]
