"""Find what would make a CoNLL-U file fail UD's official validator, at its level 2."""

import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from operator import add
from typing import Any, NamedTuple

from elit_bert.corpus.columns import ENHANCED_RELATIONS, RELATIONS, UNIVERSAL_TAGS, main_relation
from elit_bert.corpus.contents import tree_fault
from elit_bert.corpus.formats import conllu
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK, NO_SPACE, Token

log = logging.getLogger(__name__)

MALFORMED_FEATS, WRONG_TEXT = "malformed FEATS", "`# text` that disagrees with the words"
_IDENTIFIERS_KEPT = 100_000  # Memory stays flat, and joined files repeat their first ones.
_FORM, _LEMMA, _UPOS, _XPOS, _FEATS, _HEAD, _DEPREL, _DEPS, _MISC = range(1, 10)
_VALUE = "[A-Z0-9][A-Za-z0-9]*"
_FEATURE = re.compile(rf"[A-Z][A-Za-z0-9]*(\[[a-z0-9]+\])?={_VALUE}(,{_VALUE})*")
_LABEL = re.compile("[a-z]+(:[a-z]+)?")
# Matched after each letter or mark that is not ASCII or upper case has become `é`.
_ENHANCED_LABEL = re.compile("[a-z]+(:[a-z]+)?(:[a-zé]+(_[a-zé]+)*)?(:[a-z]+)?")
_NODE = re.compile(r"([0-9]{1,9})(?:([-.])([1-9][0-9]{0,8}))?")
_SPACE, _STRAY_SPACE = re.compile(r"\s"), re.compile(r"^\s|\s$|\s\s")
_IDENTIFIER, _TEXT = re.compile(r"#\s*sent_id\s*=\s*(\S+)"), re.compile(r"#\s*text\s*=\s*(.*)")
_BREAK = re.compile(r"#\s*new(doc|par)(?:\s+\S+)?")
_SINGLE_IN_MISC = {"SpaceAfter", "Lang", "Translit", "LTranslit", "Gloss", "LId", "LDeriv", "Ref"}
_Row = list[str]


class Fault(NamedTuple):
    """One reason why a sentence is not valid CoNLL-U."""

    kind: str
    detail: str = ""
    line: int = 0  # counted from 0 at the sentence's first

    def __str__(self) -> str:
        return f"{self.kind} ({self.detail})" if self.detail else self.kind


class Validator:
    """Checks the sentences of one file, in order, since some rules concern the whole file."""

    def __init__(self) -> None:
        self._identifiers: set[int] = set()  # hashed
        self._has_graphs: bool | None = None
        self._ends_unspaced = False
        self._reported: set[str] = set()

    def warn(self, sentence: Sentence) -> None:
        """Log each kind of fault once, as soon as it is found, since a stream may never end."""
        new: dict[str, Fault] = {}
        is_usual = self._is_plainly_valid(sentence)
        for fault in (
            self._identifier_faults(sentence.comments) if is_usual else self.faults(sentence)
        ):
            if fault.kind not in self._reported:
                new.setdefault(fault.kind, fault)
        if new:
            self._reported.update(new)
            log.warning(
                "the output will not pass UD's validator: %s is the first with %s",
                sentence.describe(),
                "; ".join(map(str, new.values())),
            )

    def _is_plainly_valid(self, sentence: Sentence) -> bool:
        """Pass the usual prediction quickly: words without spaces, a tree, and no graph.

        It takes whole columns at once. Its id and any other sentence need `faults`.
        """
        if self._has_graphs is not False or self._ends_unspaced:
            return False
        forms, lemmas, heads, edges, labels, notes = zip(
            *map(_checked_values, sentence), strict=True
        )
        if any(edges) or None in heads or not 0 <= min(heads) <= max(heads) <= len(heads):
            return False
        miscs = {note: conllu.misc_with(*note) for note in set(notes)}
        cells = [*forms, *lemmas, *miscs.values()]
        spaces = {note: "" if NO_SPACE in misc else " " for note, misc in miscs.items()}
        tokens = list(map(add, forms, map(spaces.__getitem__, notes)))
        last = -1  # the index of the last word of the multiword token before
        for row in sentence.extra_rows:
            first = row.position
            usual = (
                f"{first + 1}-{first + 2}",
                "".join(tokens[first : first + 2]).replace(" ", ""),
            )
            if (
                row.cells[:2] != usual
                or row.other
                or set(row.cells[2:]) != {BLANK}
                or first <= last
            ):
                return False
            if (last := first + 1) >= len(forms) or not spaces[notes[first]] == spaces[
                notes[last]
            ] == " ":
                return False
            tokens[first] = forms[first]
        comments = sentence.comments
        breaks = [match[1] for match in map(_BREAK.fullmatch, comments) if match]
        return (
            (joined := " ".join(cells)).split() == cells
            and not any(_character_faults([" ".join([joined, *comments, *chain(*labels)])]))
            and not any(_label_faults(True, *each) for each in set(labels))
            and not any(map(_misc_fault, miscs.values()))
            and all(NO_SPACE not in m or NO_SPACE in m.split("|") for m in miscs.values())
            and [f"{m[1]} " for m in map(_TEXT.fullmatch, comments) if m] == ["".join(tokens)]
            and len(set(breaks)) == len(breaks)
            and not tree_fault(sentence)
        )

    def faults(self, sentence: Sentence) -> Iterator[Fault]:
        """Yield all the faults of the file's next sentence."""
        comments = sentence.comments
        lines = [*comments, *conllu.render(sentence)]
        rows = dict(enumerate((line.split("\t") for line in lines[len(comments) :]), len(comments)))
        yield from _character_faults(lines)
        yield from self._identifier_faults(comments)
        for line, row in rows.items():
            for kind, detail in _row_faults(row):
                yield Fault(kind, detail, line)
        if fault := tree_fault(sentence) if _has_heads_in_range(sentence) else "a head is no word":
            yield Fault("heads that form no tree", fault)
        if fault := _numbering_fault(list(rows.values()), len(sentence)):
            yield Fault("a misplaced multiword token or empty node", fault)
            return
        yield from self._graph_faults(rows)
        yield from self._spacing_faults(sentence, rows)

    def _identifier_faults(self, comments: Sequence[str]) -> Iterator[Fault]:
        if any(not text.startswith("#") or "\n" in text or "\r" in text for text in comments):
            yield Fault("a comment that is not one line after `#`")
        given = [text for text in comments if text.startswith(("# sent_id", "#sent_id"))]
        names = [match[1] for match in map(_IDENTIFIER.fullmatch, comments) if match]
        if not (given or names):
            yield Fault("no `# sent_id`")
        elif len(names) != 1 or len(given) > 1 or "/" in names[0]:
            yield Fault("a `# sent_id` that is doubled, empty, or has a space or a slash")
        elif hash(names[0]) in self._identifiers:
            yield Fault("the `# sent_id` of an earlier sentence", names[0])
        elif len(self._identifiers) < _IDENTIFIERS_KEPT:
            self._identifiers.add(hash(names[0]))

    def _graph_faults(self, rows: dict[int, _Row]) -> Iterator[Fault]:
        """Check that DEPS is a connected graph. `rows` are keyed by their line."""
        nodes = {line: row for line, row in rows.items() if "-" not in row[0]}
        has_graph = any(row[_DEPS] != BLANK or "." in row[0] for row in nodes.values())
        if self._has_graphs is None:
            self._has_graphs = has_graph
        if has_graph != self._has_graphs:
            yield Fault("DEPS in only some sentences")
        if not has_graph:
            return
        children: dict[str, list[str]] = {"0": [], **{row[0]: [] for row in nodes.values()}}
        for line, row in nodes.items():
            for head, _ in _edges(row[_DEPS]):
                if head not in children or head == row[0]:
                    yield Fault("an edge from the word itself or from none", row[_DEPS], line)
                else:
                    children[head].append(row[0])
        waiting = ["0"]
        while waiting:
            waiting += children.pop(waiting.pop(), ())
        if children:
            yield Fault("a word that the graph's root does not reach", next(iter(children)))

    def _spacing_faults(self, sentence: Sentence, rows: dict[int, _Row]) -> Iterator[Fault]:
        """Check that `# text`, SpaceAfter and paragraph breaks agree."""
        breaks = [match[1] for match in map(_BREAK.fullmatch, sentence.comments) if match]
        if len(set(breaks)) < len(breaks):
            yield Fault("a doubled `# newdoc` or `# newpar`")
        if breaks and self._ends_unspaced:
            yield Fault(f"a new paragraph after {NO_SPACE}")
        tokens, covered = {}, 0  # by line; the last word of a multiword token
        for line, row in rows.items():
            if "-" in row[0]:
                tokens[line], covered = row, int(row[0].partition("-")[2])
            elif "." not in row[0] and int(row[0]) > covered:
                tokens[line] = row
            elif NO_SPACE in row[_MISC]:
                yield Fault(f"{NO_SPACE} on an empty node or a part of a token", row[_FORM], line)
        self._ends_unspaced = any(map(_is_unspaced, list(tokens.values())[-1:]))
        texts = {n: m[1] for n, m in enumerate(map(_TEXT.fullmatch, sentence.comments)) if m}
        if len(texts) != 1:
            yield Fault("a doubled `# text`" if texts else "no `# text`")
        for line, text in texts.items():
            if fault := _text_fault(text, list(tokens.values())):
                yield Fault(WRONG_TEXT, fault, line)


def _checked_values(token: Token) -> tuple[Any, ...]:
    labels = (token.upos, token.xpos, token.feats, token.deprel)
    return token.form, token.lemma, token.head, token.edges, labels, (token.misc, token.other)


def _has_heads_in_range(sentence: Sentence) -> bool:
    words = len(sentence)
    return all(0 <= (token.head or 0) <= words for token in sentence)


def _character_faults(lines: Sequence[str]) -> Iterator[Fault]:
    for number, line in enumerate(lines):
        if not unicodedata.is_normalized("NFC", line):
            yield Fault("text that is not in Unicode's NFC form, which CoNLL-U needs", line=number)
        if "\ufffd" in line:
            yield Fault("the replacement character U+FFFD", line=number)


def _row_faults(row: _Row) -> Iterator[tuple[str, str]]:
    """Yield the kind and the detail of each fault within one row."""
    if len(row) != 10 or "" in row:
        yield "a row without ten filled columns", row[0]
        row[:] = [cell or BLANK for cell in [*row, *[BLANK] * 10][:10]]  # The other checks go on.
    for cell in (row[_FORM], row[_LEMMA], row[_MISC]):
        if not cell.isalnum() and cell != BLANK and _STRAY_SPACE.search(cell):
            yield "a space at the edge of a value, or two together", repr(cell)
    if row[_MISC] != BLANK and (fault := _misc_fault(row[_MISC])):
        yield "malformed MISC", fault
    if "-" in row[0]:
        is_bare = set(row[_LEMMA:_FEATS] + row[_HEAD:_MISC]) == {BLANK}
        if not is_bare or row[_FEATS] not in (BLANK, "Typo=Yes") or _SPACE.search(row[_FORM]):
            yield "annotation or a space in a multiword token", row[_FORM]
        return
    is_word = "." not in row[0]
    if not is_word and (row[_HEAD], row[_DEPREL]) != (BLANK, BLANK):
        yield "a head or label on an empty node", row[0]
    if is_word and row[_HEAD] == BLANK:
        yield "a word without a head", ""
    yield from _label_faults(is_word, row[_UPOS], row[_XPOS], row[_FEATS], row[_DEPREL])
    if row[_DEPS] != BLANK and (fault := _deps_fault(row[_DEPS])):
        yield "malformed DEPS", fault


@lru_cache(maxsize=4096)
def _label_faults(
    is_word: bool, upos: str, xpos: str, feats: str, label: str
) -> list[tuple[str, str]]:
    faults = []
    if upos == BLANK and is_word:
        faults.append(("a word without UPOS", ""))
    elif upos != BLANK and upos not in UNIVERSAL_TAGS:
        faults.append(("a UPOS that UD lacks", upos))
    if _SPACE.search(xpos):
        faults.append(("a space in XPOS", xpos))
    if feats != BLANK and (fault := _feats_fault(feats)):
        faults.append((MALFORMED_FEATS, fault))
    if label == BLANK and is_word:
        faults.append(("a word without a label", ""))
    elif label != BLANK and not (_LABEL.fullmatch(label) and main_relation(label) in RELATIONS):
        faults.append(("a label that UD lacks", label))
    return faults


def _feats_fault(feats: str) -> str | None:
    features = feats.split("|")
    for feature in features:
        if not _FEATURE.fullmatch(feature):
            return f"{feature!r} in {feats} is not Name=Value"
        values = feature.partition("=")[2].lower().split(",")
        if values != sorted(set(values)):
            return f"the values of {feature} are repeated or not sorted"
    if len({feature.partition("=")[0] for feature in features}) < len(features):
        return f"{feats} repeats a feature"
    lowered = feats.lower().split("|")
    return None if lowered == sorted(lowered) else f"{feats} is not sorted"


def _edges(deps: str) -> list[tuple[str, str]]:
    return [] if deps == BLANK else [entry.partition(":")[::2] for entry in deps.split("|")]


@lru_cache(maxsize=4096)
def _deps_fault(deps: str) -> str | None:
    edges = []
    for head, label in _edges(deps):
        if not (node := _NODE.fullmatch(head)):
            return f"{deps} is not HEAD:LABEL"
        plain = "".join("é" if not c.isascii() and _is_lower_letter(c) else c for c in label)
        if not _ENHANCED_LABEL.fullmatch(plain) or main_relation(label) not in ENHANCED_RELATIONS:
            return f"UD lacks the label {label}"
        edges.append((int(node[1]), int(node[3] or 0), label))
    return None if edges == sorted(set(edges)) else f"{deps} repeats an edge or is not sorted"


def _is_lower_letter(character: str) -> bool:
    return unicodedata.category(character) in ("Ll", "Lm", "Lo", "Mn", "Mc", "Me")


@lru_cache(maxsize=4096)
def _misc_fault(misc: str) -> str | None:
    entries = misc.split("|")
    names = [name for entry in entries if (name := entry.partition("=")[0]) in _SINGLE_IN_MISC]
    if len(set(names)) < len(names):
        return f"{misc} repeats an attribute"
    if "NoSpaceAfter=Yes" in misc or ("SpaceAfter" in names and NO_SPACE not in entries):
        return f"{misc} should have {NO_SPACE} or nothing"
    return None


def _numbering_fault(rows: Sequence[_Row], words: int) -> str | None:
    """Return the first ID that does not follow from the rows before it."""
    if len(rows) == words:  # Words alone, which the writer numbers itself.
        return None
    word = empty = covered = 0
    is_after_range = False
    for name, *_ in rows:
        if not (node := _NODE.fullmatch(name)):
            return name
        first, sign, second = int(node[1]), node[2], int(node[3] or 0)
        if sign is None:
            word, empty = first, 0
        elif sign == "." and (first, second) == (word, empty + 1) and not is_after_range:
            empty = second
        elif sign == "-" and covered < first == word + 1 <= second <= words:
            covered = second
        else:
            return name
        is_after_range = sign == "-"
    return None


def _is_unspaced(row: _Row) -> bool:
    return row[_MISC] != BLANK and NO_SPACE in row[_MISC].split("|")


def _text_fault(text: str, tokens: Sequence[_Row]) -> str | None:
    """Say where `# text` first differs from the tokens and their spacing."""
    if text != text.rstrip():
        return "it ends in a space"
    place = 0
    for row in tokens:
        form = row[_FORM]
        if not text.startswith(form, place):
            return f"{text[place : place + 20]!r} stands where word {row[0]} is {form!r}"
        place += len(form)
        if not _is_unspaced(row) and place < len(text):
            if not text[place].isspace():
                return f"no space follows word {row[0]}, {form!r}, which lacks {NO_SPACE}"
            while text[place].isspace():
                place += 1
    return f"{text[place : place + 20]!r} is left over" if place < len(text) else None
