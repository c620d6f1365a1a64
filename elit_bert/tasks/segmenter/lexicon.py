"""What a segmenter learns from a treebank: labelled atoms, and a lexicon of them.

A training atom is a `Token`. Its `xpos` says whether a token ends with it and how that token is
split into words, its `deprel` says whether a sentence ends, and its `lemma` is its token's UPOS.

A model stores the lexicon among its labels, with hashes for the pairs, the abbreviations and the
lower-case words, since many of them occur only once. `hints.py` reads it.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from elit_bert.corpus.columns import most
from elit_bert.corpus.raw_text import INVISIBLE, is_unspaced, plain
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK, NO_SPACE, Token
from elit_bert.embeddings.features import Vocabularies
from elit_bert.storage.privacy import SHORT_AFFIX, as_hashes, is_sensitive
from elit_bert.tasks.segmenter.atoms import (
    INSIDE,
    JOINED,
    LAST,
    SPACED,
    as_read,
    clean,
    cut_out,
    find_atoms,
)
from elit_bert.tasks.segmenter.hints import (
    CLOSING_ABBREVIATIONS,
    CONVENTIONS,
    FINAL_PERIOD_APART,
    INITIAL,
    JOINED_SYMBOLS,
    LONGEST_STEM,
    PARTS,
    TITLES,
    SegmenterLexicon,
    checksum,
    endings_of,
    is_inner_mark,
    joined_symbols,
    pair_key,
    stem,
)
from elit_bert.tasks.segmenter.splits import WHOLE, TokenSplit, find_split

WINDOW = 120  # the most atoms that the network reads at once in training
_BREAKS = ("# newpar", "# newdoc")
Atoms = list[Token]
Text = Sequence[Sequence[Token]]  # sentences of labelled atoms

_FOLDS = 10  # of the jackknife that gives the training data its hints
_ENOUGH = 20  # examples, to trust a convention or the network
_RARELY = 0.05  # A convention may have this share of exceptions.


def shows_raw_text(sentences: Sequence[Sentence]) -> bool:
    """Say whether a treebank records its spacing, or is in a script without spaces."""
    return _shows_spacing(sentences) or _is_unspaced_corpus(sentences)


def raw_paragraphs(sentences: Sequence[Sentence]) -> list[str]:
    """Rebuild the text that the sentences were taken from, as far as the treebank shows it."""
    run_together = not _shows_spacing(sentences) and _is_unspaced_corpus(sentences)
    return [
        "".join(_text(s, run_together) + " " * _is_spaced(s, run_together) for s in paragraph)
        for paragraph in _paragraphs_of(sentences)
    ]


def labelled_paragraphs(sentences: Sequence[Sentence]) -> list[list[Atoms]]:
    """Return each paragraph's sentences as atoms with gold labels."""
    run_together, coin = not _shows_spacing(sentences), random.Random(0)
    paragraphs = [[_atoms(s, run_together) for s in each] for each in _paragraphs_of(sentences)]
    paragraphs = [[atoms for atoms in each if atoms] for each in paragraphs]
    for *_, last in (atoms for paragraph in paragraphs for atoms in paragraph):
        # After 。 a space may come or not, whichever the treebank happens to record.
        if is_unspaced(last.form[0]) and not last.form[0].isalpha():
            last.upos = coin.choice((JOINED, SPACED))
    _drop_private_splits([atom for each in paragraphs for atoms in each for atom in atoms])
    return paragraphs


def ordinary_atoms(atoms: Sequence[Token]) -> Iterator[Token]:
    """Yield the atoms that are no part of a sensitive token, such as `123-45-6789`."""
    token: Atoms = []
    for atom in atoms:
        token.append(atom)
        if atom.xpos != INSIDE:
            if not is_sensitive("".join(part.form for part in token)):
                yield from token
            token = []


def windows(paragraphs: list[list[Atoms]], rounds: int) -> Iterator[Atoms]:
    """Cut paragraphs into training windows, at any atom, so that a window's end is no clue.

    Later rounds shuffle its sentences, which makes new boundaries to learn from.
    """
    for round_number in range(rounds):
        dice = random.Random(round_number)
        for paragraph in paragraphs:
            order = dice.sample(paragraph, len(paragraph)) if round_number else paragraph
            atoms = [atom for sentence in order for atom in sentence]
            yield from (atoms[start : start + WINDOW] for start in range(0, len(atoms), WINDOW))


def _shows_spacing(sentences: Sequence[Sentence]) -> bool:
    return any(
        any(text.startswith("# text") for text in s.comments) or any(NO_SPACE in t.misc for t in s)
        for s in sentences
    )


def _is_unspaced_corpus(sentences: Sequence[Sentence]) -> bool:
    return most(is_unspaced(token.form[0]) for sentence in sentences[:500] for token in sentence)


def _paragraphs_of(sentences: Sequence[Sentence]) -> list[list[Sentence]]:
    """Group sentences into paragraphs. Breaks are ignored if most sentences have one."""
    sentences = [sentence for sentence in sentences if sentence.tokens]
    opens = [any(text.startswith(_BREAKS) for text in s.comments) for s in sentences]
    are_real = 3 * sum(opens) < 2 * len(opens)
    paragraphs: list[list[Sentence]] = []
    for sentence, is_first in zip(sentences, opens, strict=True):
        if not paragraphs or (is_first and are_real):
            paragraphs.append([])
        paragraphs[-1].append(sentence)
    return paragraphs


def _drop_private_splits(atoms: Atoms) -> None:
    """Label a token as one word if its rule may not be stored."""
    uses = Counter(atom.xpos for atom in atoms if atom.xpos != INSIDE)
    private = {
        label for label, n in uses.items() if not TokenSplit.from_label(label).may_be_stored(n)
    }
    for atom in atoms:
        if atom.xpos in private:
            atom.xpos = WHOLE


def _text(sentence: Sentence, run_together: bool) -> str:
    return "".join(token.form for token in sentence.surface()) if run_together else sentence.text


def _is_spaced(sentence: Sentence, run_together: bool) -> bool:
    return not run_together and sentence.surface()[-1].is_spaced


def _atoms(sentence: Sentence, run_together: bool) -> Atoms:
    """Cut a sentence's text into atoms, and label them."""
    text = clean(INVISIBLE.sub("", _text(sentence, run_together))).text
    found = find_atoms(text)
    written = cut_out(text, found.starts, found.ends)
    labels_at, seen = {}, 0  # by the number of visible characters so far
    for token in sentence.surface():
        form = token.form if token.form.isascii() else INVISIBLE.sub("", token.form)
        seen += len("".join(form.split()))
        words = [plain(sentence[number].form) for number in token.words]
        split = find_split(plain(token.form), words).to_label() if words[1:] else WHOLE
        labels_at[seen] = split, sentence[token.words[-1]].upos
    atoms, seen = [], 0
    for size, form, is_spaced in zip(
        map(len, written), as_read(written), found.is_spaced.tolist(), strict=True
    ):
        seen += size
        split, tag = labels_at.get(seen, (INSIDE, BLANK))
        atoms.append(Token(form, tag, SPACED if is_spaced else JOINED, split, deprel=INSIDE))
    for atom in atoms[-1:]:
        atom.upos, atom.deprel = SPACED if _is_spaced(sentence, run_together) else JOINED, LAST
    return atoms


def collect_lexicon(text: Text) -> Vocabularies:
    """Collect a lexicon with its words spelled out. A model stores its `concealed_lexicon`."""
    within, across = _pairs(text)
    parts = (
        within,
        across,
        _abbreviations(text),
        _openers(text),
        _lower_case(text),
        _endings(text),
    )
    return {name: sorted(part) for name, part in zip(PARTS, parts, strict=True)}


def add_training_hints(text: Text, listed: Sequence[str]) -> None:
    """Add hints to `text` by jackknifing, so that they are wrong as often as on new text.

    `listed` are further abbreviations.
    """
    for fold in range(_FOLDS):
        start, stop = len(text) * fold // _FOLDS, len(text) * (fold + 1) // _FOLDS
        lexicon = SegmenterLexicon(collect_lexicon([*text[:start], *text[stop:]]), listed)
        atoms = [atom for sentence in text[start:stop] for atom in sentence]
        for atom, hints in zip(atoms, lexicon.hints(*_columns(atoms)), strict=True):
            atom.feats = hints


def collect_conventions(text: Text) -> Vocabularies:
    """Collect how the treebank with this `text` treats final periods, and marks within words."""
    periods = _periods(text)
    shortened = set(_abbreviations(text))
    apart, whole = (
        sum(periods[s, is_whole, True] for s in shortened) for is_whole in (False, True)
    )
    conventions = [FINAL_PERIOD_APART] if apart > whole else []
    marks = Counter(  # by the mark, and whether its two sides agree
        (mark.form, (left.xpos == INSIDE) == (mark.xpos == INSIDE))
        for atoms in text
        for left, mark, right in zip(atoms, atoms[1:], atoms[2:], strict=False)
        if left.upos == mark.upos == JOINED and is_inner_mark(left.form, mark.form, right.form)
    )
    conventions += [
        mark
        for (mark, agree), count in marks.items()
        if agree and count >= _ENOUGH and marks[mark, False] <= _RARELY * count
    ]
    endings = {  # how many sentences each abbreviation ended
        written: periods[written, False, True] + periods[written, True, True]
        for written, is_whole, is_last in periods
        if is_whole and not is_last
    }
    closing = [written for written, count in endings.items() if count >= _ENOUGH]
    titles = [
        written
        for written, count in endings.items()
        if periods[written, True, False] >= max(_ENOUGH / 2, count / _RARELY)
    ]
    return {
        CONVENTIONS: sorted(conventions),
        CLOSING_ABBREVIATIONS: as_hashes(closing),
        TITLES: as_hashes(titles),
    }


def concealed_lexicon(labels: Mapping[str, Sequence[str]]) -> Vocabularies:
    """Return the lexicon in these labels without sensitive words, and with rare ones hashed."""
    within, across, abbreviations, openers, lower_case, endings = (
        labels.get(part, ()) for part in PARTS
    )
    parts = (
        _as_checksums(within),
        _as_checksums(across),
        as_hashes(abbreviations),
        [word for word in openers if not is_sensitive(word)],  # Each has begun two sentences.
        as_hashes(lower_case),
        list(endings),
    )
    symbols = as_hashes(joined_symbols(within))
    return dict(zip(PARTS, parts, strict=True)) | {JOINED_SYMBOLS: symbols}


def conceal_segmenter_labels(labels: Vocabularies) -> Vocabularies:
    """Convert the labels of a model of format 1 or 2 to format 3.

    They have no counts, so each split and each ending is taken to have occurred once.
    """
    splits = [
        s for s in labels["splits"] if s == INSIDE or TokenSplit.from_label(s).may_be_stored(1)
    ]
    endings = [
        f"{ending}\t{label}"
        for ending, label in (entry.split("\t", 1) for entry in labels.get("endings", ()))
        if len(ending) <= SHORT_AFFIX and label in splits
    ]
    return labels | concealed_lexicon(labels) | {"splits": splits, "endings": endings}


def _as_checksums(pairs: Iterable[str]) -> list[str]:
    """Return the pairs' checksums, eight digits each, as one entry, which takes less room."""
    checksums = sorted({f"{checksum(pair):08x}" for pair in pairs if _is_ordinary_pair(pair)})
    return ["".join(checksums)] if checksums else []


def _is_ordinary_pair(pair: str) -> bool:
    return not any(map(is_sensitive, pair.split()))


def _columns(atoms: Sequence[Token]) -> tuple[list[str], list[bool]]:
    """Return the forms of atoms, and whether a space follows each."""
    return [atom.form for atom in atoms], [atom.upos == SPACED for atom in atoms]


def _pairs(text: Text) -> tuple[Iterable[str], Iterable[str]]:
    """Return the neighbours that mostly lie within a token, and similar ones that mostly do not."""
    counts = Counter(
        (pair_key(a.form), " " if a.upos == SPACED else "\t", pair_key(b.form), a.xpos == INSIDE)
        for sentence in text
        for a, b in pairwise(sentence)
    )
    parts = {part for pair in counts if pair[3] for part in (pair[:2], pair[1:3])}
    votes: Counter[str] = Counter()
    for (left, between, right, is_within), count in counts.items():
        if (left, between) in parts or (between, right) in parts:
            votes[left + between + right] += count if is_within else -count
    kept = [(pair, vote) for pair, vote in votes.items() if _is_ordinary_pair(pair)]
    return [pair for pair, vote in kept if vote > 0], [pair for pair, vote in kept if vote < 0]


def _periods(text: Text) -> Counter[tuple[str, bool, bool]]:
    """Count periods by their stem, whether they are in its token, and whether a sentence ends."""
    counts: Counter[tuple[str, bool, bool]] = Counter()
    for atoms in text:
        for index, atom in enumerate(atoms[1:], start=1):
            if atom.form == "." and (atom.upos == SPACED or atom.deprel == LAST):
                before = atoms[max(0, index - LONGEST_STEM - 1) : index]
                written = stem(*_columns(before), len(before))
                counts[written, atoms[index - 1].xpos == INSIDE, atom.deprel == LAST] += 1
    return counts


def _abbreviations(text: Text) -> Iterator[str]:
    """Yield the stems that mostly keep their period in mid-sentence, and are rare without it."""
    periods, uses = _periods(text), Counter(atom.form for atoms in text for atom in atoms)
    for (written, is_whole, is_last), count in periods.items():
        lost = periods[written, False, False] + periods[written, False, True]
        is_kept = written and is_whole and not is_last and count > lost
        if is_kept and (written == INITIAL or 3 * count >= uses[written]):
            yield written


def _openers(text: Text) -> Iterator[str]:
    """Yield the atoms that often begin a sentence when they occur."""
    uses = Counter(atom.form for atoms in text for atom in atoms)
    firsts = Counter(
        atoms[0].form for atoms in text if next(ordinary_atoms(atoms), None) is atoms[0]
    )
    return (form for form, count in firsts.items() if count > 1 and 4 * count >= uses[form])


def _lower_case(text: Text) -> Iterator[str]:
    """Yield the words whose capital, if they have one, most likely marks a sentence's start."""
    uses = Counter(atom.form for atoms in text for atom in atoms[1:])
    return (form for form, count in uses.items() if form.islower() and count > uses[form.title()])


def _endings(text: Text) -> Iterator[str]:
    """Yield the endings of multiword tokens, each with the label that most atoms with it have.

    One that a single atom has is left out, as is one that spells an atom which occurs once.
    """
    split = {atom.form for atoms in text for atom in atoms if atom.xpos not in (INSIDE, WHOLE)}
    if not split:
        return iter(())
    wanted = {ending for form in split for ending in endings_of(form)}
    lasts = Counter(
        (a.form, a.xpos) for atoms in text for a in ordinary_atoms(atoms) if a.xpos != INSIDE
    )
    uses = Counter(atom.form.lower() for atoms in text for atom in atoms)
    wanted = {ending for ending in wanted if len(ending) <= SHORT_AFFIX or uses[ending] != 1}
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for (form, label), count in lasts.items():
        for ending in wanted.intersection(endings_of(form)):
            votes[ending][label] += count
    shared = {ending: labels for ending, labels in votes.items() if labels.total() > 1}
    return (f"{ending}\t{labels.most_common(1)[0][0]}" for ending, labels in shared.items())
