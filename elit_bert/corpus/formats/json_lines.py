"""A sentence a line, as JSON."""

import json
from typing import Any

from elit_bert.corpus.columns import COLUMNS
from elit_bert.corpus.sentence import Sentence, Token

_COLUMNS = [name for name, column in COLUMNS.items() if column.kind in ("tag", "value")]
# Some readers of lines take these for line breaks.
_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def render(sentence: Sentence) -> list[str]:
    words = [
        {"id": number, "form": token.form, "start": start, "end": end, **_annotation(token)}
        for number, (token, (start, end)) in enumerate(
            zip(sentence, sentence.spans(), strict=True), start=1
        )
    ]
    record: dict[str, Any] = {} if sentence.document is None else {"document": sentence.document}
    record |= {"text": sentence.text, "start": sentence.start, "end": sentence.end, "words": words}
    for name, spans in (("entities", sentence.entities), ("chunks", sentence.chunks)):
        if spans:
            record[name] = [s._asdict() | {"words": [n + 1 for n in s.words]} for s in spans]
    if sentence.comments:
        record["comments"] = sentence.comments
    if sentence.extra_rows:
        record["extra_rows"] = [row.cells for row in sentence.extra_rows]
    return [json.dumps(record, ensure_ascii=False).translate(_BREAKS)]


def _annotation(token: Token) -> dict[str, Any]:
    given = {column: getattr(token, column) for column in _COLUMNS if token.has(column)}
    if token.edges:
        given["edges"] = [
            {"head": head, "label": label} | ({"empty": empty} if empty else {})
            for head, label, empty in token.edges
        ]
    if token.other:
        given["other"] = dict(token.other)
    return given | ({"probabilities": token.probabilities} if token.probabilities else {})
