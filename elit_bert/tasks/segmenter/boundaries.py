"""From the network's labels to a paragraph's boundaries: a few rules have the last word."""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from elit_bert.corpus.sentence import Token
from elit_bert.tasks.segmenter.atoms import JOINED, SPACED, Atom
from elit_bert.tasks.segmenter.lexicon import INITIAL, Lexicon, stem, stem_start
from elit_bert.tasks.segmenter.splits import INSIDE, LAST, WHOLE

END_MARGIN = "end"  # in an atom's `probabilities`: the log odds that a sentence ends with it
# So many tokens without an end are no sentence, but speech or a list. They are broken into pieces.
_RUN_ON, _LONGEST_PIECE = 300, 80
_QUOTES = ("'", '"', "»")


class Found(NamedTuple):
    """A token. `label` is its last atom."""

    start: int
    end: int
    label: Token


def keep_abbreviations(labels: Sequence[Token], lexicon: Lexicon) -> None:
    """An abbreviation keeps its period, and its sentence goes on, unless an opener follows."""
    for index, period in enumerate(labels[:-1]):
        if period.form != ".":
            continue
        start, following = stem_start(labels, index), labels[index + 1].form
        if not lexicon.abbreviates(written := stem(labels, index), following):
            continue
        if period.upos == JOINED and following not in ",;:":
            continue
        # "I." may be an initial only within a name.
        is_word = written == INITIAL and labels[start].form in lexicon.openers
        if is_word and index == start + 1 and not (start and labels[start - 1].form.istitle()):
            continue
        if following not in lexicon.openers or period.deprel != LAST:
            for atom in labels[start:index]:
                atom.xpos = INSIDE
            period.xpos, period.deprel = WHOLE, INSIDE


def set_symbols_apart(labels: Sequence[Token], lexicon: Lexicon) -> None:
    """A symbol that no training token joins to anything is a token, unless it is doubled."""
    for atom, following in pairwise(labels):
        is_joined = atom.xpos == INSIDE and atom.form != following.form
        if is_joined and any(map(lexicon.stands_alone, (atom.form, following.form))):
            atom.xpos = WHOLE


def keep_inner_capitals(labels: Sequence[Token]) -> None:
    """Names such as iPhone and JavaScript are far commoner than a space that was left out."""
    for atom, following in pairwise(labels):
        is_within_letters = atom.form[-1].islower() and following.form[0].isupper()
        if is_within_letters and atom.upos == JOINED:
            atom.xpos = atom.deprel = INSIDE


def keep_closing_marks(labels: Sequence[Token]) -> None:
    """A quotation mark or bracket that closes right after a sentence's end belongs to it.

    If lower case follows, the sentence goes on: "Stop!" he cried.
    """
    for index, (atom, mark) in enumerate(pairwise(labels)):
        if atom.deprel == LAST and atom.upos == JOINED:
            opens = mark.upos == JOINED and labels[index + 2].form[0].isalnum()
            is_bracket = unicodedata.category(mark.form[0]) == "Pe"
            if is_bracket or (mark.form in _QUOTES and not opens):
                atom.deprel, mark.deprel = INSIDE, LAST
        is_quoted_end = atom.form in ("!", "?") and atom.upos == JOINED and mark.form in _QUOTES
        if is_quoted_end and any(after.form.islower() for after in labels[index + 2 : index + 3]):
            mark.deprel = INSIDE


def find_tokens(
    atoms: Sequence[Atom], labels: Sequence[Token], allow_spaces: bool
) -> Iterator[Found]:
    first = 0
    for index, (atom, label) in enumerate(zip(atoms, labels, strict=True)):
        if label.xpos == INSIDE and index + 1 < len(atoms):
            following = atoms[index + 1]
            is_near = following.start == atom.end + (allow_spaces and label.upos == SPACED)
            if is_near and not atom.is_address and not following.is_address:
                continue
        yield Found(atoms[first].start, atom.end, label)
        first = index + 1


def find_sentences(tokens: Sequence[Found], max_words: int) -> Iterator[Sequence[Found]]:
    start, most = 0, max(1, max_words // 2)  # Some tokens are several words.
    for stop, token in enumerate(tokens, start=1):
        is_bullet = stop - start == 1 == token.end - token.start and not token.label.form.isalnum()
        if (token.label.deprel == LAST and not is_bullet) or stop == len(tokens):
            is_run_on = stop - start > min(_RUN_ON, max_words)
            longest = min(_LONGEST_PIECE, most) if is_run_on else stop - start
            while stop - start > longest:
                ends = range(start + longest // 10, start + longest)
                last = max(ends, key=lambda index: _end_margin(tokens[index].label))
                yield tokens[start : last + 1]
                start = last + 1
            yield tokens[start:stop]
            start = stop


def _end_margin(atom: Token) -> tuple[bool, float]:
    assert atom.probabilities
    return atom.upos == SPACED, atom.probabilities[END_MARGIN]
