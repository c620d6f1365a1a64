"""What a treebank shows outright: atoms that go together, abbreviations, sentences' first words.

The network gets this as hints, and a model stores it among its labels.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import pairwise

from elit_bert.corpus.sentence import Token
from elit_bert.inputs.features import Vocabularies
from elit_bert.tasks.segmenter.atoms import JOINED, SPACED
from elit_bert.tasks.segmenter.splits import INSIDE, LAST, WHOLE

_FOLDS = 10
_LONGEST_ENDING = 12
INITIAL = "A"  # Among the abbreviations, it stands for any capital letter.
_PARTS = ("pairs within", "pairs across", "abbreviations", "openers", "lower case", "endings")
Text = Sequence[Sequence[Token]]  # sentences of labelled atoms


class Lexicon:
    def __init__(self, labels: Mapping[str, Sequence[str]], listed: Sequence[str] = ()) -> None:
        """`listed` are further abbreviations. A model of the first release stores no lexicon."""
        within, across, abbreviations, openers, lower_case, endings = (
            labels.get(part, ()) for part in _PARTS
        )
        self._pairs = dict.fromkeys(across, "across") | dict.fromkeys(within, "within")
        self._abbreviations = {*abbreviations, *(word.removesuffix(".") for word in listed)}
        self._joined = {form for pair in within for form in pair.split()}
        self.openers = set(openers)
        self._lower_case = set(lower_case)
        self._endings = dict(entry.split("\t", 1) for entry in endings)
        self._form_hints = lru_cache(maxsize=20_000)(partial(_form_hints, self._endings))

    def abbreviates(self, written: str, following: str) -> bool:
        """A listed `No.0` is an abbreviation only before a number."""
        known = self._abbreviations
        return written in known or (following.isdecimal() and f"{written}.0" in known)

    def stands_alone(self, form: str) -> bool:
        return bool(self._joined) and not form[0].isalnum() and form not in self._joined

    def add_hints(self, atoms: Sequence[Token]) -> None:
        for index, atom in enumerate(atoms):
            is_last = index + 1 == len(atoms)
            pair = "new" if is_last else self._pairs.get(_pair(atom, atoms[index + 1]), "new")
            atom.feats = f"{pair}|{self._role(atoms, index)}|{self._form_hints(atom.form)}"

    def _role(self, atoms: Sequence[Token], index: int) -> str:
        form = atoms[index].form
        if form == ".":
            return "abbreviates" if stem(atoms, index) in self._abbreviations else "period"
        if form in self.openers:
            return "opener"
        return "common" if form[0].isupper() and form.lower() in self._lower_case else "other"

    def likely_split(self, form: str) -> str:
        return _longest_ending(self._endings, form)[1]


def _longest_ending(endings: Mapping[str, str], form: str) -> tuple[str, str]:
    """Of the known ones, with the label that most atoms with it have."""
    for ending in reversed(_endings_of(form) if endings else ()):
        if ending in endings:
            return ending, endings[ending]
    return "", WHOLE


def _form_hints(endings: Mapping[str, str], form: str) -> str:
    """The two hints that need no context: how such a form is split, and its length."""
    ending, label = _longest_ending(endings, form)
    split = f"{label == WHOLE}{min(len(ending), 5) if ending != form.lower() else ''}"
    return f"{split}|{min(len(form), 6)}"


def collect_lexicon(text: Text) -> Vocabularies:
    within, across = _pairs(text)
    parts = (
        within,
        across,
        _abbreviations(text),
        _openers(text),
        _lower_case(text),
        _endings(text),
    )
    return {name: sorted(part) for name, part in zip(_PARTS, parts, strict=True)}


def add_training_hints(text: Text) -> None:
    """Each stretch gets its hints from the others, so that they are as fallible as on new text."""
    for fold in range(_FOLDS):
        start, stop = len(text) * fold // _FOLDS, len(text) * (fold + 1) // _FOLDS
        lexicon = Lexicon(collect_lexicon([*text[:start], *text[stop:]]))
        lexicon.add_hints([atom for sentence in text[start:stop] for atom in sentence])


def stem_start(atoms: Sequence[Token], period: int) -> int:
    """Where the letters and periods before this period begin, as in `Ph.D`."""
    start = period
    while period - start < 12 and start and atoms[start - 1].upos == JOINED:
        form = atoms[start - 1].form
        is_inner_period = form == "." and start > 1 and atoms[start - 2].upos == JOINED
        if not (form[0].isalpha() or (is_inner_period and atoms[start - 2].form[0].isalpha())):
            break
        start -= 1
    return start


def stem(atoms: Sequence[Token], period: int) -> str:
    written = "".join(atom.form for atom in atoms[stem_start(atoms, period) : period])
    return INITIAL if written.isupper() and set(map(len, written.split("."))) == {1} else written


def _pair(left: Token, right: Token) -> str:
    return _key(left.form) + (" " if left.upos == SPACED else "\t") + _key(right.form)


def _key(form: str) -> str:
    return "0" * min(len(form), 5) if form.isdecimal() else form.lower()


def _pairs(text: Text) -> tuple[Iterable[str], Iterable[str]]:
    """Neighbours that mostly lie within a token, and others that might be taken to."""
    votes: Counter[str] = Counter()
    parts = set()
    for left, right in (pair for sentence in text for pair in pairwise(sentence)):
        if left.xpos == INSIDE:
            parts |= {(_key(left.form), left.upos), (left.upos, _key(right.form))}
    for left, right in (pair for sentence in text for pair in pairwise(sentence)):
        if (_key(left.form), left.upos) in parts or (left.upos, _key(right.form)) in parts:
            votes[_pair(left, right)] += 1 if left.xpos == INSIDE else -1
    return [p for p, n in votes.items() if n > 0], [p for p, n in votes.items() if n < 0]


def _abbreviations(text: Text) -> Iterator[str]:
    """Stems that mostly keep their period in mid-sentence, and are no common word without it."""
    kept: Counter[str] = Counter()
    lost: Counter[str] = Counter()
    for atoms in text:
        for index, atom in enumerate(atoms[1:], start=1):
            if atom.form == "." and (atom.upos == SPACED or atom.deprel == LAST):
                is_whole = atoms[index - 1].xpos == INSIDE
                if not is_whole or atom.deprel != LAST:
                    (kept if is_whole else lost)[stem(atoms, index)] += 1
    uses = Counter(atom.form for atoms in text for atom in atoms)
    for written, count in kept.items():
        if written and count > lost[written] and (written == INITIAL or 3 * count >= uses[written]):
            yield written


def _openers(text: Text) -> Iterator[str]:
    """Atoms that often begin a sentence, and often do so when they occur."""
    uses = Counter(atom.form for atoms in text for atom in atoms)
    firsts = Counter(atoms[0].form for atoms in text)
    return (form for form, count in firsts.items() if count > 1 and 4 * count >= uses[form])


def _lower_case(text: Text) -> Iterator[str]:
    """Words whose capital, if they have one, most likely marks the start of a sentence."""
    uses = Counter(atom.form for atoms in text for atom in atoms[1:])
    return (form for form, count in uses.items() if form.islower() and count > uses[form.title()])


def _endings_of(form: str) -> list[str]:
    """From the shortest to the longest."""
    form = form.lower()
    return [form[-size:] for size in range(1, min(len(form), _LONGEST_ENDING) + 1)]


def _endings(text: Text) -> Iterator[str]:
    """The endings of multiword tokens, each with the label that most atoms with it have."""
    lasts = Counter((a.form, a.xpos) for atoms in text for a in atoms if a.xpos != INSIDE)
    wanted = {ending for form, label in lasts if label != WHOLE for ending in _endings_of(form)}
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for (form, label), count in lasts.items() if wanted else ():
        for ending in wanted.intersection(_endings_of(form)):
            votes[ending][label] += count
    return (f"{ending}\t{labels.most_common(1)[0][0]}" for ending, labels in votes.items())
