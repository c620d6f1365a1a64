"""Taggers and dependency parsers on pre-generated BERT embeddings.

The names in `__all__` are the public interface; docs/python.md describes them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from elit_bert.api import (
    convert,
    diagnose,
    embed,
    evaluate,
    export,
    load,
    load_spacy,
    predict,
    predict_to,
    read,
    show,
    train,
    train_charlm,
    write,
)
from elit_bert.console import escape_logs
from elit_bert.corpus.adapters import to_pandas, to_spacy
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import Edge, Span, Token
from elit_bert.data.api import check_data, prepare_data
from elit_bert.data.review import review_cells, review_sentences
from elit_bert.errors import ElitBertError, InputError
from elit_bert.reproduce.api import compare, list_data
from elit_bert.reproduce.api import reproduce as run_experiments
from elit_bert.serve.api import run_server
from elit_bert.version import __version__

if TYPE_CHECKING:
    from elit_bert.models.model import Model, Pipeline

escape_logs(__name__)

__all__ = [
    "Edge",
    "ElitBertError",
    "InputError",
    "Model",
    "Pipeline",
    "Sentence",
    "Span",
    "Token",
    "__version__",
    "check_data",
    "compare",
    "convert",
    "diagnose",
    "embed",
    "evaluate",
    "export",
    "list_data",
    "load",
    "load_spacy",
    "predict",
    "predict_to",
    "prepare_data",
    "read",
    "review_cells",
    "review_sentences",
    "run_experiments",
    "run_server",
    "show",
    "to_pandas",
    "to_spacy",
    "train",
    "train_charlm",
    "write",
]


def __getattr__(name: str) -> Any:
    if name in ("Model", "Pipeline"):  # On demand, because they import NumPy.
        return getattr(import_module("elit_bert.models.model"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
