"""Taggers and dependency parsers on pre-generated BERT embeddings.

The names in `__all__` are the public interface; docs/python.md describes them.
"""

from typing import TYPE_CHECKING, Any

from elit_bert.api import convert, embed, evaluate, load, predict, read, train, train_charlm, write
from elit_bert.corpus.sentence import Edge, Sentence, Token
from elit_bert.errors import ElitBertError, InputError

if TYPE_CHECKING:
    from elit_bert.tasks.model import Model

__version__ = "0.1.0"
__all__ = [
    "Edge",
    "ElitBertError",
    "InputError",
    "Model",
    "Sentence",
    "Token",
    "convert",
    "embed",
    "evaluate",
    "load",
    "predict",
    "read",
    "train",
    "train_charlm",
    "write",
]


def __getattr__(name: str) -> Any:
    if name == "Model":  # On demand, because it imports MXNet.
        from elit_bert.tasks.model import Model

        return Model
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
