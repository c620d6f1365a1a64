"""The rows of a comparison: He and Choi's three models, and the user's own."""

from collections.abc import Mapping
from typing import Any

from elit_bert.config import flatten
from elit_bert.errors import InputError
from elit_bert.reproduce.recipes import BASELINE, BERT_ONLY, PLUS_BERT

Settings = dict[str, Any]

_WITHOUT_BERT: Settings = {
    "inputs.bert": "none",
    "inputs.int8": False,
    "inputs.mix_layers": False,
    "fine_tuning.layers": 0,
    "encoder.bert_after_layer": 0,
}
_WITHOUT_WORDS: Settings = {
    "inputs.words": False,
    "inputs.vectors": "none",
    "inputs.flair_forward": "none",
    "inputs.flair_backward": "none",
    "encoder.bert_after_layer": 0,
}
_TITLES = {  # by a name without its spaces, in lower case
    "baseline": BASELINE.title,
    **dict.fromkeys(("baseline\\bert", "\\bert", "bert_only"), BERT_ONLY.title),
    **dict.fromkeys(("baseline+bert", "+bert", "plus_bert"), PLUS_BERT.title),
}
_SAME_IN_EVERY_ROW = {"training.seed": "use --seeds", "training.scorer": "use --set"}


def default_rows(task: str, varies_bert: bool) -> dict[str, Settings]:
    """By title, each row's changes to the shared settings, which are those of + BERT."""
    if not varies_bert:
        return {BASELINE.title: {}}
    rows = {BASELINE.title: _WITHOUT_BERT, BERT_ONLY.title: _WITHOUT_WORDS, PLUS_BERT.title: {}}
    if task == "transition":  # Its features are always those of words.
        del rows[BERT_ONLY.title]
    return rows


def with_variants(
    defaults: Mapping[str, Settings], variants: Mapping[str, Mapping[str, Any]]
) -> dict[str, Settings]:
    """A variant that names a default row changes that row. Any other is added."""
    rows, changed = dict(defaults), set()
    for name, settings in variants.items():
        if not name.strip():
            raise InputError("a variant needs a name")
        usual = _TITLES.get("".join(name.lower().split()), name)
        title = usual if usual in defaults else name
        if title in changed:
            raise InputError(f"two variants name the row {title!r}")
        changed.add(title)
        own = dict(flatten(settings))
        for key, remedy in _SAME_IN_EVERY_ROW.items():
            if key in own:
                raise InputError(f"variant {name!r}: every row must have the same {key}; {remedy}")
        rows[title] = rows.get(title, {}) | own
    return rows
