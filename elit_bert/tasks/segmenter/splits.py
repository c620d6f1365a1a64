"""Split multiword tokens, such as `don't`, into their words, by rules learned from a treebank."""

import json
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import regex

from elit_bert.corpus.raw_text import plain, straight
from elit_bert.storage.privacy import SHORT_AFFIX, is_sensitive
from elit_bert.tasks.segmenter.atoms import INSIDE

_FORMS_KEPT = 4096  # in the cache
# A character with its accents and any invisible characters beside it.
_WRITTEN_CHARACTER = regex.compile(r"\p{Cf}*\X[\p{Cf}\p{M}]*")


class TokenSplit(NamedTuple):
    """A rule that splits a multiword token, and carries over to tokens that end alike.

    One word keeps the token's middle. All is in lower case. For `im`, which is `in dem`, the back
    `m` becomes the suffix `n`, and `dem` comes after.
    """

    front: str = ""  # what the token must begin with
    back: str = ""
    prefix: str = ""  # what that word gets in their place
    suffix: str = ""
    before: Sequence[str] = ()  # the other words
    after: Sequence[str] = ()

    def apply(self, form: str) -> list[str] | None:
        """Return the words, or None if the rule does not fit."""
        start, stop = len(self.front), len(form) - len(self.back)
        front, middle, back = form[:start], form[start:stop], form[stop:]
        if start > stop or (folded(front), folded(back)) != (self.front, self.back):
            return None
        *before, prefix = _respelled(front, [*self.before, self.prefix])
        suffix, *after = _respelled(back, [self.suffix, *self.after])
        words = [*before, prefix + middle + suffix, *after]
        return words if all(word and word == word.strip() for word in words) else None

    def may_be_stored(self, uses: int) -> bool:
        """Say whether the rule spells out no sensitive word, and no word that occurred once."""
        parts = [self.front, self.back, self.prefix, self.suffix, *self.before, *self.after]
        if any(map(is_sensitive, parts)):
            return False
        return uses > 1 or all(len(part) <= SHORT_AFFIX for part in parts)

    def to_label(self) -> str:
        return json.dumps(self, ensure_ascii=False)

    @classmethod
    def from_label(cls, label: str) -> "TokenSplit":
        return cls(*json.loads(label))


# The label of a token that is one word.
WHOLE = TokenSplit().to_label()


def find_split(form: str, words: Sequence[str]) -> TokenSplit:
    """Return the rule that splits a token into these words."""
    if len(words) == 1:
        return TokenSplit()
    token, lower = folded(form), [folded(word) for word in words]
    if token == "".join(lower):  # The first word is likeliest to vary, or a longer one; no clitic.
        sizes = [("'" not in word, len(word) + (n == 0)) for n, word in enumerate(lower)]
        kept = sizes.index(max(sizes))
        before, after = lower[:kept], lower[kept + 1 :]
        return TokenSplit("".join(before), "".join(after), "", "", before, after)
    matches = [_longest_match(token, word) for word in lower]
    kept = max(range(len(lower)), key=lambda index: matches[index][2])
    (at, inner, size), word = matches[kept], lower[kept]
    ends = (token[:at], token[at + size :], word[:inner], word[inner + size :])
    return TokenSplit(*ends, lower[:kept], lower[kept + 1 :])


class MultiwordSplitter:
    """Chooses among a model's `TokenSplit` rules, and applies them to tokens as they are typed."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self._rules = {label: TokenSplit.from_label(label) for label in labels if label != INSIDE}
        clitics = (r for r in self._rules.values() if "'" in r.back and r.back == "".join(r.after))
        self._clitics = sorted(clitics, key=lambda rule: -len(rule.back))
        self._fitting = lru_cache(_FORMS_KEPT)(self._find_fitting)

    def choose(self, form: str, chances: np.ndarray, usual: str) -> str:
        """Return the label of the rule for a token that the network wants to split.

        Args:
            form: The token.
            chances: The network's probability of each label, [labels].
            usual: The label that most training tokens with this ending have. Most rules are rare,
                so it decides if the network is unsure.
        """
        if not (fitting := self._fitting(plain(form))):
            return WHOLE
        best = max(fitting, key=chances.__getitem__)
        is_sure = chances[best] > 0.9 * chances[fitting].sum()
        is_usual = not is_sure and any(self._labels[index] == usual for index in fitting)
        return usual if is_usual else self._labels[best]

    def _find_fitting(self, form: str) -> list[int]:
        return [
            index
            for index, label in enumerate(self._labels)
            if label not in (INSIDE, WHOLE) and self._rules[label].apply(form)
        ]

    def words(self, form: str, label: str) -> list[str]:
        """Return the words of the token `form`, by the rule with this `label`."""
        if label in (INSIDE, WHOLE):
            return [form]
        first, *rest = self._rules[label].apply(plain(form)) or [form]
        # One clitic may follow another, as in "shouldn't've".
        while rest and (inner := next(filter(None, (r.apply(first) for r in self._clitics)), None)):
            first, *rest = *inner, *rest
        return [first, *rest] if form == plain(form) else as_written([first, *rest], form)


def as_written(words: Sequence[str], form: str) -> list[str]:
    """Give the words of a plain token back the quotes, accents and invisible characters it had."""
    characters = _WRITTEN_CHARACTER.findall(form)
    text = "".join(map(plain, characters))
    written: list[str] = []  # for each character of `text`
    for character in characters:
        written += [character, *[""] * (len(plain(character)) - 1)]
    found, position = [], 0
    for word in words:
        if text.startswith(word, position):
            start, inner, size = position, 0, len(word)
        else:  # The token holds only a part of it, as with `will` and `n't` in `won't`.
            start, inner, size = _longest_match(text, word)
        position = start + size
        found.append(word[:inner] + "".join(written[start:position]) + word[inner + size :])
    return found


def _longest_match(text: str, word: str) -> tuple[int, int, int]:
    """Return where the longest common part begins in the text and in the word, and its length."""
    return SequenceMatcher(None, text, word, False).find_longest_match()


@lru_cache(maxsize=4096)  # Each rule asks for the same few endings.
def folded(text: str) -> str:
    """Lower-case a text and straighten its apostrophes, without changing its length."""
    return straight("".join(character.lower()[0] for character in text))


def _respelled(written: str, parts: list[str]) -> list[str]:
    """Return the parts as the token spells them if it only joins them, or else with its capital."""
    if "".join(parts) != folded(written):
        return [parts[0].capitalize(), *parts[1:]] if written[:1].isupper() else parts
    letters = iter(written)
    return ["".join(next(letters) for _ in part) for part in parts]
