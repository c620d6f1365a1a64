"""An annotator's likely slips in a corpus, each with its line."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from elit_bert.corpus.formats.table import FORMATS
from elit_bert.corpus.sentence import BLANK, Sentence, Token
from elit_bert.corpus.universal import ENHANCED_RELATIONS, RELATIONS, UNIVERSAL_TAGS
from elit_bert.corpus.validity import MALFORMED_FEATS, WRONG_TEXT, Validator
from elit_bert.data.typos import find_typos

_TYPOS = "likely typos"
_MOST_LISTED, _EXAMPLES = 100, 3  # More slips than the first are a habit, for which a few do.


class _Column(NamedTuple):
    name: str
    values: Callable[[Token], Sequence[str]]
    universal: Collection[str] = ()


_COLUMNS = (
    _Column("UPOS", lambda token: [token.upos], UNIVERSAL_TAGS),
    _Column("XPOS", lambda token: [token.xpos]),
    _Column("feature", lambda token: token.feats.split("|")),
    _Column("label", lambda token: [token.deprel], RELATIONS),
    _Column("edge label", lambda token: [edge.label for edge in token.edges], ENHANCED_RELATIONS),
)


class SlipFinder:
    def __init__(self, corpus: Sequence[Sentence]) -> None:
        """A label is rare or frequent in the whole corpus, whichever file has it."""
        self._typos = []
        is_conllu = all(sentence.format == "conllu" for sentence in corpus)
        for column in _COLUMNS:
            counts = Counter(value for s in corpus for token in s for value in column.values(token))
            del counts[BLANK]
            if typos := find_typos(counts, column.universal if is_conllu else ()):
                self._typos.append((column, typos))

    def report(self, sentences: Sequence[Sentence]) -> Iterator[str]:
        """The lines about one file."""
        yield from _section(_TYPOS, [line for s in sentences for line in self._typos_in(s)])
        if not sentences or sentences[0].format != "conllu":
            return
        faults: dict[str, list[str]] = defaultdict(list)
        validator = Validator()
        for sentence in sentences:
            for kind, detail, line in validator.faults(sentence):
                faults[kind].append(f"line {sentence.line + line}" + f": {detail}" * bool(detail))
        for kind in (MALFORMED_FEATS, WRONG_TEXT):
            yield from _section(kind, faults.pop(kind, []))
        for kind, lines in faults.items():
            yield from _section(f"not valid UD, with {kind}", lines, _EXAMPLES)

    def _typos_in(self, sentence: Sentence) -> Iterator[str]:
        for index, token in enumerate(sentence):
            for column, typos in self._typos:
                for value in filter(typos.__contains__, column.values(token)):
                    hint = f"; is it {typos[value]}?" if typos[value] else ", which UD lacks"
                    place = f"line {_line_of(sentence, index)}"
                    yield f"{place}: {token.form!r} has the {column.name} {value}{hint}"


def _section(title: str, lines: Sequence[str], most: int = _MOST_LISTED) -> Iterator[str]:
    is_habit = len(lines) > most
    yield f"{title}: {len(lines):,}" + ", such as" * is_habit
    yield from (f"  {line}" for line in (lines[:_EXAMPLES] if is_habit else lines))


def _line_of(sentence: Sentence, index: int) -> int:
    kind = FORMATS.get(sentence.format)
    if kind is None or kind.has_a_sentence_a_line:
        return sentence.line
    rows = index + sum(row.position <= index for row in sentence.extra_rows)
    if sentence.format == "semeval16":  # It has a row for each edge.
        rows = sum(max(1, len(token.edges)) for token in sentence.tokens[:index])
    return sentence.line + len(sentence.comments) + rows
