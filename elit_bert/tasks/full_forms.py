"""A full-form lexicon: reading its file, storing it compactly, and looking forms up.

A model stores stems and paradigms. A stem is the beginning that a lemma shares with all its forms,
and a paradigm lists what may follow a stem. Thousands of stems share one paradigm, so a lexicon
takes little space and opens in milliseconds.
"""

import json
import logging
import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple

from elit_bert.corpus.limits import MAX_DESCRIPTION_BYTES
from elit_bert.corpus.lines import read_lines
from elit_bert.corpus.raw_text import plain
from elit_bert.corpus.words import BLANK
from elit_bert.errors import InputError
from elit_bert.storage.privacy import is_sensitive
from elit_bert.tasks.lemma_lexicon import CASINGS

log = logging.getLogger(__name__)

_LONGEST_STEM = 100

# For each ending of a form: the ending of its lemma, its tag, and the lemma's casing.
Paradigm = dict[str, list[list[str]]]


class FullForm(NamedTuple):
    """A line of a lexicon. The tag may be of any tag set."""

    form: str
    lemma: str
    tag: str


class Analysis(NamedTuple):
    """What a lexicon says of a form. The lemma is in lower case, and `casing` restores its case."""

    lemma: str
    tag: str
    casing: str


def read_lexicon(
    path: Path, known: Collection[tuple[str, str]], encoding: str | None = None
) -> list[FullForm]:
    """Read a lexicon whose columns are form, lemma and tag, or UniMorph's lemma, form and tag.

    Args:
        path: The file. A fourth column, such as UniMorph's morphemes, is ignored.
        known: The treebank's pairs of a form and its lemma, in lower case. They show the order of
            the columns. Where they do not, tags such as `V;PST` mean UniMorph's order.
        encoding: The file's text encoding. By default, UTF-8.
    """
    rows = []
    for line in read_lines(path, encoding):
        if line.is_blank or (line.text.startswith("#") and "\t" not in line.text):
            continue
        cells = [plain(cell).strip() for cell in line.cells()]
        if all(len(cell) > 2 and cell[0] == cell[-1] == '"' for cell in cells):
            cells = [cell[1:-1].replace('""', '"') for cell in cells]  # as a spreadsheet saves
        if not 3 <= len(cells) <= (4 if "\t" in line.text else 3):
            raise line.error(
                "a lexicon has three columns with tabs between them (form, lemma and tag, or "
                f"UniMorph's lemma, form and features), but this line has {len(cells)}"
            )
        if not (cells[0] and cells[1]):
            raise line.error("the form or the lemma is empty")
        rows.append(cells[:3])
    if not rows:
        raise InputError(f"the lexicon {path} has no words")
    form, lemma, tag = _find_columns(rows, known)
    log.info(
        "the lexicon %s has %d entries, with forms in column %d and lemmas in column %d",
        *(path, len(rows), form + 1, lemma + 1),
    )
    return [FullForm(row[form], row[lemma], row[tag]) for row in rows if row[lemma] != BLANK]


def _find_columns(
    rows: Sequence[Sequence[str]], known: Collection[tuple[str, str]]
) -> tuple[int, ...]:
    """Return the columns of the form, the lemma and the tag that best agree with the treebank."""
    columns = [[cell.lower() for cell in column] for column in zip(*rows, strict=True)]
    features = [sum(";" in cell for cell in column) for column in columns]  # as in `V;PST`

    def agreement(order: tuple[int, ...]) -> tuple[int, bool, bool]:
        form, lemma, tag = order
        shared = sum(pair in known for pair in zip(columns[form], columns[lemma], strict=True))
        has_features = 4 * features[tag] > len(rows)
        return shared, has_features, has_features and lemma < form

    return max(permutations(range(3)), key=agreement)  # Of equals, it takes the first.


def collect_paradigms(entries: Iterable[FullForm]) -> list[tuple[Paradigm, str]]:
    """Return each paradigm of the entries, with its stems on a line each.

    Sensitive words, such as addresses, are left out.
    """
    forms_of: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for form, lemma, tag in entries:
        if not (is_sensitive(form) or is_sensitive(lemma)):
            forms_of[lemma].add((form.lower(), tag))
    rows_of: dict[str, set[tuple[str, ...]]] = defaultdict(set)  # by stem
    for written, forms in forms_of.items():
        lemma = written.lower()
        casings = ("lower", "capital", "upper", "keep")
        casing = next(c for c in casings if c == "keep" or CASINGS[c](written) == written)
        size = shared_length(lemma[:_LONGEST_STEM], *(form for form, _ in forms))
        rows_of[lemma[:size]] |= {(form[size:], lemma[size:], tag, casing) for form, tag in forms}
    stems_of = defaultdict(list)
    for stem, rows in sorted(rows_of.items()):
        stems_of[frozenset(rows)].append(stem)
    paradigms = []
    for shared_rows, stems in stems_of.items():
        paradigm: Paradigm = {}
        for ending, *analysis in sorted(shared_rows):
            paradigm.setdefault(ending, []).append(analysis)
        paradigms.append((paradigm, "\n".join(stems)))
    return paradigms


def shared_length(*words: str) -> int:
    """Return the length of the beginning that all the words share."""
    first, last = min(words), max(words)
    return next((n for n, letter in enumerate(first) if letter != last[n]), len(first))


class FullForms:
    """Looks up forms in one or more lexicons, each as `collect_paradigms` returns it."""

    def __init__(self, lexicons: Iterable[Sequence[tuple[Paradigm, str]]]) -> None:
        self._tables: list[dict[str, Paradigm]] = []  # by stem
        for paradigms in lexicons:
            table: dict[str, Paradigm] = {}
            for paradigm, lines in paradigms:
                table |= dict.fromkeys(lines.split("\n"), paradigm)
            self._tables.append(table)

    def analyses(self, form: str) -> list[Analysis]:
        """Return the analyses of a form, which must be in lower case."""
        return [
            Analysis(form[:size] + ending, tag, casing)
            for table in self._tables
            for size in range(min(len(form), _LONGEST_STEM) + 1)
            if (paradigm := table.get(form[:size]))
            for ending, tag, casing in paradigm.get(form[size:], ())
        ]


def packed(value: Any) -> str:
    """Return a JSON value compressed, as text that `model.json` can hold."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return b64encode(zlib.compress(text.encode(), 9)).decode()


def unpacked(label: str) -> Any:
    """Undo `packed`. Refuse what is damaged, or larger than a model's description may be."""
    try:
        return json.loads(zlib.decompressobj().decompress(b64decode(label), MAX_DESCRIPTION_BYTES))
    except (ValueError, zlib.error, RecursionError) as error:
        raise InputError(f"the model's lexicon is damaged or too large: {error}") from None
