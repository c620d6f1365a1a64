"""Generate paragraphs of edited prose for the segmenter, around real sentences.

Each method of `Writer` gives a few sentences of one kind, in the notation of
`english_sentences.py`. They need not make sense: the segmenter reads only the words near a mark.
"""

import random
import re
from collections import Counter
from collections.abc import Sequence
from functools import partial

from elit_bert import Sentence
from english_phrases import PATTERNS, fill
from english_sentences import as_sentence

_TREEBANK_WORDS = {"noun": "NN", "adj": "JJ", "did": "VBD", "doing": "VBG", "verb": "VB"}
_BEFORE_PREPOSITION = re.compile(r"(?<=\w) (?=(?:in|on|at|for|with|and|to|by|from|was|is|as) )")
_BETWEEN_WORDS = re.compile(r"(?<=\w) (?=\w)")
_CAPITALIZED = re.compile(r"\b[A-Z][a-z]")
_INITIAL = re.compile(r"\b[A-Z]\. [A-Z]")
_ROMAN = ["i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii", "xiii", "xiv"]
_COUNTERS = (
    *[[str(number) for number in range(1, 15)]] * 3,
    "abcdefghijklmn",
    "abcdefghijklmn",
    "ABCDEFGHIJKLMN",
    _ROMAN,
)
_LIST_MARKS = (
    "#|.",
    "#|.",
    "#|.",
    "#|)",
    "#|)",
    "#|.|)",
    "(|#|)",
    "{bullet} #|.",
    "{bullet}|#|.",
    "{bullet}",
)


class Writer:
    """Writes random paragraphs."""

    def __init__(
        self, edited: Sequence[str], everyday: Sequence[str], treebank: Sequence[Sentence]
    ) -> None:
        """Take `edited` and `everyday` sentences, and words of each class from the `treebank`."""
        self._dice = random.Random(0)
        self._edited = [text for text in edited if text.endswith("|.")]
        self._short = [text for text in self._edited if text.count(" ") < 11]
        self._with_names = [text for text in self._edited if len(_CAPITALIZED.findall(text)) > 3]
        self._with_initials = [text for text in self._edited if _INITIAL.search(text)]
        self._everyday = everyday
        self._questions = [text for text in everyday if text[-1] == "?"]
        self._with_clitics = [t for t in everyday if re.search(r"\^|\b(its|your|were|well)\b", t)]
        tagged = Counter((t.xpos, t.form) for s in treebank for t in s if t.form.isalpha())
        self._words = {
            name: [form for tag, form in tagged if tag == wanted and form.islower()]
            for name, wanted in _TREEBANK_WORDS.items()
        }
        self._words["did"] = [word for word in self._words["did"] if word not in PATTERNS["said"]]
        self._words["word"] = [*self._words["noun"], *self._words["adj"]]
        self._lower_case = {form for _, form in tagged if form.islower()}
        names = (re.findall(r" by ([A-Z][a-z]+) ([A-Z][a-z]+)\b", text) for text in edited)
        self._words["Name"] = [name for pairs in names for pair in pairs for name in pair]

    def paragraph(self) -> list[Sentence]:
        """Return the sentences of a new paragraph."""
        kinds = {
            **{self._plain: 8, self._phrase: 24, self._speech: 15, self._final_abbreviation: 12},
            **{self._answer: 2, self._note: 4, self._ellipsis: 5, self._stress: 5, self._list: 4},
            **{self._capitals: 2, self._late_capital: 4, self._aside: 3, self._typed: 3},
            self._names: 22,
        }
        count = self._dice.choice((1, 1, 2, 3, 4))
        chosen = self._dice.choices(list(kinds), list(kinds.values()), k=count)
        if self._chance(0.13):  # Only these may end without a mark.
            chosen = [self._dice.choice((self._heading, partial(self._list, ending="")))]
        texts = [text for kind in chosen for text in kind()]
        sentences = list(map(as_sentence, texts))
        sentences[0].comments = ["# newpar"]
        return sentences

    def _fill(self, *patterns: str) -> str:
        return fill(self._dice.choice(patterns), self._words, self._dice)

    def _chance(self, probability: float) -> bool:
        return self._dice.random() < probability

    def _sentence(self) -> str:
        pool = self._dice.choice((self._edited, self._short, self._short, self._everyday))
        return self._dice.choice(pool) if self._chance(0.93) else self._fill("{action}|.")

    def _clause(self) -> str:
        """Return a sentence without its final mark."""
        return self._sentence()[:-2]

    def _uncapitalized(self, text: str) -> str:
        first = re.split(r"[ |^]", text)[0]
        return (
            text[0].lower() + text[1:]
            if first != "I" and first.lower() in self._lower_case
            else text
        )

    def _inserted(self, inner: str, places: re.Pattern[str] = _BEFORE_PREPOSITION) -> str:
        """Return a sentence in which `inner` replaces one space."""
        while not (found := list(places.finditer(text := self._sentence()))):
            pass
        start, end = self._dice.choice(found).span()
        return text[:start] + inner + text[end:]

    def _plain(self) -> list[str]:
        return [self._dice.choice(self._edited)]

    def _names(self) -> list[str]:
        """Return sentences full of names, within which EWT alone would teach false ends."""
        second = self._with_initials if self._chance(0.3) else self._with_names
        return [self._dice.choice(self._with_names), self._dice.choice(second)]

    def _phrase(self) -> list[str]:
        if self._chance(0.08):
            start = self._fill("{authors} {did} that", "As {authors} {did}|,", "{opening}|,")
            return [f"{start} {self._uncapitalized(self._sentence())}"]
        phrase = self._fill("{phrase}")
        if self._chance(0.35) and phrase[-1] not in ".!":
            return [f"{self._clause()} {phrase}|."]
        return [self._inserted(f" {phrase}{self._fill(' ', ' ', ' ', '|, ')}")]

    def _final_abbreviation(self) -> list[str]:
        if self._chance(0.3):
            return [self._inserted(self._fill(" {closing}. ", " {closing}. ", " {closing}.|, "))]
        ending = self._fill(*["{closing}"] * 12, *["{letter phrase}"] * 7, "{closing}.")
        return [f"{self._clause()} {ending}|.", self._sentence()][: 2 - self._chance(0.08)]

    def _answer(self) -> list[str]:
        return [self._dice.choice(self._questions), self._fill("{answer}|."), self._sentence()]

    def _spoken(self, mark: str) -> str:
        """Return a line of speech that ends in this mark."""
        if self._chance(0.3):
            return self._fill("{cry}", "{verb}", "{verb} it", "{cry}|, {noun}").capitalize() + mark
        return self._dice.choice(self._questions if "?" in mark else self._everyday)[:-2] + mark

    def _speech(self) -> list[str]:
        quote = self._fill('"', '"', '"', "'")
        lively, calm = self._spoken(self._fill("|?", "|!")), self._spoken("|.")
        tag, action, before = self._fill("{tag}"), self._fill("{action}|."), self._spoken("|,")
        lower_tag = self._fill("{pronoun} {said}", "{said} {person}")
        introduction = self._fill("{actor} {said}|,", "{actor} {said}|:", "{action}|,")
        choices = (
            *[[f"«{lively}» {tag}|."]] * 5,
            [f"«{lively}» {tag}|.", f"«{calm}»"],
            [f"«{calm}", f"{lively}» {tag}|."],
            [f"«{lively}»", action],
            [f"«{lively}»", self._sentence()],
            [f"«{calm}»", self._dice.choice((action, self._sentence()))],
            [f"«{lively}»", f"«{calm}»"],
            [f"«{before}» {tag}|."],
            [f"«{before}» {tag}|, «{self._uncapitalized(lively)}»"],
            [f"{introduction} «{self._dice.choice((calm, lively))}»", self._sentence()],
            [
                f"{introduction} «{calm}» {lower_tag}|."
                if self._chance(0.5)
                else f"«{calm}» {lower_tag}|."
            ],
        )
        texts = self._dice.choice(choices)
        return [text.replace("«", f"{quote}|").replace("»", f"|{quote}") for text in texts]

    def _note(self) -> list[str]:
        if self._chance(0.25):
            return [self._inserted(self._fill("|,|{note} ", "|{note} "))]
        ending = self._fill(*["|.|{note}"] * 4, ' "|{noun}|"|.|{note}', ' "|{noun}|.|"|{note}')
        return [self._clause() + self._fill("", "", " in {year}") + ending, self._sentence()]

    def _ellipsis(self) -> list[str]:
        if self._chance(0.2):
            ending = self._fill("|. . . .", " . . . .", "|....", "|…")
            quoted = f'{self._clause()} "|{self._uncapitalized(self._clause())}{ending}|"'
            return [quoted if self._chance(0.3) else self._clause() + ending, self._sentence()]
        if self._chance(0.2):
            start = self._fill("{cry}", "{answer}", "So", "And", "But") + self._fill("|…|", "|… ")
            return [start + self._uncapitalized(self._dice.choice(self._everyday))]
        return [self._inserted(self._fill("{dots}"), _BETWEEN_WORDS)]

    def _stress(self) -> list[str]:
        mark, words = self._fill("{stress}"), self._sentence().split(" ")
        if self._chance(0.25):
            return [f"{mark}|{self._spoken(self._fill('|.', '|.', '|!'))}|{mark}", self._sentence()]
        if self._chance(0.1):
            return [f"{mark}|{self._fill('{noun}').title()}|:|{mark} {' '.join(words)}"]
        first = self._dice.randrange(len(words))
        last = min(len(words) - 1, first + self._dice.choice((0, 0, 0, 1, 2)))
        words[first] = f"{mark}|{words[first]}"
        words[last] = re.sub(r"(\|[.,?!;:])?$", rf"|{mark}\1", words[last], count=1)
        return [" ".join(words)]

    def _item(self) -> str:
        """Return a list item or a heading, without a final mark."""
        short = self._fill("{verb} the {noun}", "the {adj} {noun}", "{adj} {noun}", "{noun}")
        return short.capitalize() if self._chance(0.5) else self._dice.choice(self._short)[:-2]

    def _list(self, ending: str = "|.") -> list[str]:
        counter, mark = self._dice.choice(_COUNTERS), self._fill(*_LIST_MARKS)
        start = self._dice.choice((0, 0, 0, 1, 2, 3, 8))
        numbers = counter[start : start + self._dice.randint(1 if ending else 2, 3)]
        return [f"{mark.replace('#', number)} {self._item()}{ending}" for number in numbers]

    def _heading(self) -> list[str]:
        """Return a line that is a paragraph and one sentence."""
        counter, text = self._dice.choice(_COUNTERS), self._item()
        item = self._fill(*_LIST_MARKS).replace("#", self._dice.choice(counter))
        mark = self._fill("", "# ", "## ", "### ", "{1-9}.{1-9} ", "{bullet} ", *[f"{item} "] * 3)
        titled = re.sub(r"(?<= )[a-z]", lambda letter: letter[0].upper(), text)
        return [mark + (titled if self._chance(0.3) and text.count(" ") < 6 else text)]

    def _capitals(self) -> list[str]:
        with_its = self._inserted(self._fill(" its {noun} ", " your {noun} ", " of its {noun} "))
        return [self._dice.choice((self._dice.choice(self._with_clitics), with_its)).upper()]

    def _late_capital(self) -> list[str]:
        start = self._fill("{opening} {subject} {did}", "{opening} {subject} {said}")
        rest = f"that {self._uncapitalized(self._sentence())}"
        return [f"{start} {self._fill(rest, 'the {noun}|.', 'its {noun}|.', '{prep} {Name}|.')}"]

    def _aside(self) -> list[str]:
        if self._chance(0.3):
            return [self._inserted(f" (|{self._sentence()}|) ")]
        if self._chance(0.4):
            return [self._sentence(), f"(|{self._sentence()}|)", self._sentence()]
        return [self._spoken(self._fill("|!!", "|??", "|?!", "|!?", "|!")), self._sentence()]

    def _typed(self) -> list[str]:
        """Return sentences as a hasty writer types them, without a space or a capital."""
        if self._chance(0.2):
            return [self._sentence() + "|", self._sentence()]
        return [self._uncapitalized(text) for text in self._dice.sample(self._everyday, 2)]
