"""Taggers and dependency parsers on pre-generated BERT embeddings.

The names in `__all__` are the public interface; docs/python.md describes them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from elit_bert.api import (
    convert,
    embed,
    evaluate,
    export,
    load,
    predict,
    read,
    show,
    train,
    train_charlm,
    write,
)
from elit_bert.corpus.sentence import Edge, Sentence, Token
from elit_bert.errors import ElitBertError, InputError
from elit_bert.reproduce.api import compare

if TYPE_CHECKING:
    from elit_bert.tasks.model import Model
    from elit_bert.tasks.pipeline import Pipeline

__version__ = "0.1.0"
__all__ = [
    "Edge",
    "ElitBertError",
    "InputError",
    "Model",
    "Pipeline",
    "Sentence",
    "Token",
    "compare",
    "convert",
    "embed",
    "evaluate",
    "export",
    "load",
    "predict",
    "read",
    "show",
    "train",
    "train_charlm",
    "write",
]


def __getattr__(name: str) -> Any:
    if name in ("Model", "Pipeline"):  # On demand, because they import MXNet.
        return getattr(import_module(f"elit_bert.tasks.{name.lower()}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
