"""Sentences as a pandas DataFrame."""

from collections.abc import Iterable
from typing import Any

from elit_bert.corpus.formats.word_table import NAMES, word_records
from elit_bert.corpus.sentence import Sentence
from elit_bert.errors import missing_package


def to_pandas(sentences: Iterable[Sentence]) -> Any:
    """Return a DataFrame with a word a row. `sentence` is the sentence's index, from 0.

    A column file's further columns follow the usual ones.
    """
    try:
        import pandas
    except ImportError:
        raise missing_package("pandas", "to_pandas") from None
    rows, names = [], dict.fromkeys(NAMES)
    for index, sentence in enumerate([sentences] if isinstance(sentences, Sentence) else sentences):
        for token, record in zip(sentence, word_records(sentence), strict=True):
            names |= dict.fromkeys(name for name, _ in token.other)
            rows.append(dict(token.other) | record | {"sentence": index})
    # Left to itself, pandas makes floats of whole numbers with gaps, and rounds long ids.
    frame = pandas.DataFrame(rows, columns=list(names), dtype=object)
    numbers = dict.fromkeys(("sentence", "id", "start", "end"), "int64") | {"head": "Int64"}
    frame["document"] = frame["document"].infer_objects()
    return frame.astype(numbers)
