"""Lemmas from outside the treebank: a full-form lexicon, and the words of raw text.

A lexicon has its own tags and its own idea of a lemma. So training counts, for each pair of the
treebank's and the lexicon's tags, how often the lexicon's lemma is the treebank's. It also counts
which tags inflect, and what case their lemmas have. No network is needed for that, so this
evidence can be added to a trained model.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np

from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK
from elit_bert.tasks.full_forms import (
    Analysis,
    FullForm,
    FullForms,
    collect_paradigms,
    packed,
    shared_length,
    unpacked,
)
from elit_bert.tasks.lemma_lexicon import (
    CASINGS,
    EditScript,
    Reading,
    Tags,
    find_script,
    with_own_lemma,
    without_added_dots,
)

EVIDENCE = "lemma evidence"  # its key among a model's labels

Context = tuple[str, ...]  # the kind of a count, and then ever finer conditions
_IN_TEXT = "\n"  # the tag of a word that only the raw text has
_TAG_SEPARATOR = re.compile(r"[;.|:+ ]")
_DRAWN_OUT = re.compile(r"([^\W\d])\1{2,}")  # as in `sooo`
# An analysis is right, or else another one of its part of speech is, or neither.
_RIGHT, _RIVAL, _WRONG = "right", "rival", "wrong"
_CHANGED, _CUT, _UNCHANGED = "changed", "cut", "unchanged"  # how a lemma differs from its form
_CONTEXTS_KEPT = 20_000
_LONGEST_WORD = 30  # that is searched for a slip, or for a shorter word at its end

# These were chosen on English EWT's dev file, and checked on that of Czech CLTT.
_SMOOTHING = 3.0  # how many words of a finer context weigh as much as the coarser one
_MOST_WRONG = 0.3  # An analysis is ignored if its kind is wrong more often.
_NEAR = 0.5  # The guesser chooses between analyses whose scores differ by less.
_RARE = 0.15  # What fewer words of a tag do is not guessed.
_SHORTEST_HEAD, _SHORTEST_SLIP = 4, 6  # in characters
_SURE_CASING = 0.95  # Below this probability, the network is asked too.
_NETWORK_CASING = 0.5  # the weight of its log-probability
_LISTED, _ATTESTED = 3.0, 1.0  # a guess's bonus if the lexicon has it, or only the text


def collect_evidence(
    sentences: Sequence[Sentence],
    tag_columns: Sequence[str],
    entries: Iterable[FullForm],
    text_words: Iterable[str] = (),
) -> str:
    """Return the evidence as one label, for a model to store under `EVIDENCE`.

    Args:
        sentences: The training data.
        tag_columns: The columns of the tags that the model predicts, the coarsest first.
        entries: A full-form lexicon.
        text_words: Words of raw text. They are stored as they are, so none should be rare.
    """
    paradigms = collect_paradigms(entries)
    lexicon = FullForms([paradigms])
    unlisted = {word for word in text_words if not lexicon.analyses(word.lower())}
    attested = collect_paradigms(FullForm(word, word, _IN_TEXT) for word in unlisted)
    lexicon = FullForms([paradigms, attested])
    words = {
        (t.form, tuple(getattr(t, column) for column in tag_columns) or (BLANK,), t.lemma)
        for sentence in sentences
        for t in with_own_lemma(sentence)
    }
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for form, tags, lemma in sorted(words):
        for context, outcome in _outcomes(form, tags, lemma, lexicon):
            for key in _keys(context):
                counts[key][outcome] += 1
    return packed({"lexicons": [paradigms, attested], "counts": counts})


def _outcomes(
    form: str, tags: Tags, lemma: str, lexicon: FullForms
) -> Iterator[tuple[Context, str]]:
    """Yield what a training word teaches, as contexts with their outcomes."""
    lowered, analyses = lemma.lower(), lexicon.analyses(form.lower())
    yield _inflection_context(tags), _UNCHANGED if lowered == form.lower() else _CHANGED
    if not _listed_tags(lowered, lexicon):
        yield _unlisted_context(tags), _change(form.lower(), lowered)
    if (casing := find_script(form, lemma).casing) in CASINGS:
        yield _casing_context(form, tags, lowered, analyses), casing
    if not analyses and (meant := _analyses_of_slip(form.lower(), lexicon)):
        yield _slip_context(tags), _RIGHT if any(a.lemma == lowered for a in meant) else _WRONG
    covered = {_part_of_speech(each.tag) for each in analyses if each.lemma == lowered}
    for each in analyses:
        if each.tag != _IN_TEXT:
            if_not_right = _RIVAL if _part_of_speech(each.tag) in covered else _WRONG
            outcome = _RIGHT if each.lemma == lowered else if_not_right
            yield _analysis_context(tags, each.tag), outcome


def _inflection_context(tags: Tags) -> Context:
    return "inflection", *tags


def _unlisted_context(tags: Tags) -> Context:
    return "unlisted lemma", *tags


def _change(form: str, lemma: str) -> str:
    return _UNCHANGED if form == lemma else _CUT if lemma in form else _CHANGED


def _listed_tags(lemma: str, lexicon: FullForms) -> set[str]:
    """Return the tags under which a word is its own lemma."""
    return {each.tag for each in lexicon.analyses(lemma) if each.lemma == lemma}


def _casing_context(form: str, tags: Tags, lemma: str, analyses: Sequence[Analysis]) -> Context:
    """Return the form's shape, its coarse tag, the lemma's listed casings, and its fine tag."""
    shape = "aa" if form == form.lower() else "Aa" if form == form.capitalize() else "aA"
    if shape == "aA" and form.isupper():
        shape = "AA" if len(form) < 5 else "AAAAA"  # an acronym, or a word in capitals
    listed = sorted({each.casing for each in analyses if each.lemma == lemma})
    return "casing", shape, tags[0], " ".join(listed), *tags[1:]


def _slip_context(tags: Tags) -> Context:
    return "slip", "any tag", tags[0]


def _analysis_context(tags: Tags, lexicon_tag: str) -> Context:
    return "analysis", f"{tags[0]} {_part_of_speech(lexicon_tag)}", lexicon_tag, *tags[1:]


def _keys(context: Context) -> list[str]:
    """Return the keys under which a context is counted, from the coarsest to the finest."""
    return ["\t".join(context[:size]) for size in range(2, len(context) + 1)]


def _part_of_speech(lexicon_tag: str) -> str:
    """Return how a tag begins: `V` for `V;PST`, and `NNF` for the positional `NNFS1`."""
    return _TAG_SEPARATOR.split(lexicon_tag)[0][:3]


def _analyses_of_slip(form: str, lexicon: FullForms) -> list[Analysis]:
    """Return the analyses of the words that differ from a form by a slip of the fingers.

    A letter is repeated, or not doubled, or two are swapped. Other changes often hit real words.
    """
    words = {_DRAWN_OUT.sub(r"\1", form), _DRAWN_OUT.sub(r"\1\1", form)}
    if _SHORTEST_SLIP <= len(form) <= _LONGEST_WORD and form.isalpha():
        for place in range(1, len(form)):
            before, letter, after = form[:place], form[place], form[place + 1 :]
            words.add(before + after if letter == before[-1] else before + 2 * letter + after)
            words.add(before + after[:1] + letter + after[1:])
    found = (each for word in sorted(words - {form}) for each in lexicon.analyses(word))
    return [each for each in found if each.tag != _IN_TEXT]


class LemmaEvidence:
    """Scores the lemmas of the forms that were rare in training, or absent.

    It first finds a lemma in lower case, and then its casing.
    """

    def __init__(self, stored: Sequence[str], scripts: Sequence[EditScript]) -> None:
        """Open the labels of `collect_evidence`. `scripts` are those that the network scores."""
        parts = list(map(unpacked, stored))  # A model that went on from another has several.
        self._lexicon = FullForms(each for part in parts for each in part["lexicons"])
        self._counts: list[dict[str, dict[str, int]]] = [part["counts"] for part in parts]
        self._has_casing = np.array(  # [casings, scripts]
            [[script.casing == casing for script in scripts] for casing in CASINGS], np.float32
        )
        self._fit = lru_cache(_CONTEXTS_KEPT)(self._estimate_fit)
        self._casings = lru_cache(_CONTEXTS_KEPT)(self._estimate_casings)
        self._share = lru_cache(_CONTEXTS_KEPT)(self._estimate_share)

    def lists(self, form: str, tags: Tags) -> bool:
        """Say whether the lexicon has an analysis of a form that suits its tags."""
        return bool(self._best_lemmas(self._lexicon.analyses(form.lower()), tags))

    def score_lemmas(
        self,
        form: str,
        tags: Tags,
        seen: Sequence[Reading],
        scores: np.ndarray,
        guess: Callable[[], Mapping[str, float]],
    ) -> str | dict[str, float]:
        """Return a form's candidate lemmas with their scores, or its one lemma in any sentence.

        Args:
            form: A form that the training data lacks with these tags.
            tags: Its tags.
            seen: The training data's readings of the form in lower case.
            scores: The network's scores, [scripts].
            guess: Returns the guesser's lemmas with their scores. It is slow.
        """
        lowered = form.lower()
        analyses = self._lexicon.analyses(lowered)
        if seen:
            lemmas = [max(seen, key=lambda reading: reading.times).lemma.lower()]
        else:
            lemmas = self._look_up(form, tags, analyses)
        is_settled = len(lemmas) == 1
        chances = {lemmas[0]: 1.0} if is_settled else self._weigh(guess(), lemmas, lowered, tags)
        lemma = max(chances, key=chances.__getitem__)
        spellings: dict[str, float] = {}
        for casing, share in self._casings(_casing_context(form, tags, lemma, analyses)).items():
            spelling = _recased(lemma, casing, form)
            spellings[spelling] = spellings.get(spelling, 0) + share
        if spellings[best := max(spellings, key=spellings.__getitem__)] > _SURE_CASING:
            if is_settled:
                return best
            spellings = {best: 1.0}
        else:
            spellings = self._with_network(spellings, lemma, form, scores)
        chance = chances.pop(lemma)
        chances |= {spelling: chance * share for spelling, share in spellings.items()}
        return {each: math.log(share + 1e-9) for each, share in chances.items()}

    def _look_up(self, form: str, tags: Tags, analyses: Sequence[Analysis]) -> list[str]:
        """Return a form's likeliest lemmas in lower case, or none if it must be guessed."""
        lowered = form.lower()
        if lemmas := self._best_lemmas(analyses, tags):
            return lemmas
        # The fine tag may be wrong, as when `geese` is taken for a singular.
        if form == lowered and (lemmas := self._best_lemmas(analyses, tags[:1])):
            return lemmas
        # Some treebanks give a misspelled word the lemma of the word that was meant.
        corrects = not analyses and self._share(_slip_context(tags), _RIGHT, 0.0) > 0.5
        if corrects and (
            lemmas := self._best_lemmas(_analyses_of_slip(lowered, self._lexicon), tags)
        ):
            return lemmas
        if not self._inflects(tags):
            return [lowered]
        # A compound inflects like the longest word that it ends in: `outfled` like `fled`.
        for start in range(max(1, len(lowered) - _LONGEST_WORD), len(lowered) - _SHORTEST_HEAD + 1):
            heads = [
                a for a in self._lexicon.analyses(lowered[start:]) if a.lemma != lowered[start:]
            ]
            if lemmas := self._best_lemmas(heads, tags):
                return [lowered[:start] + lemma for lemma in lemmas]
        return []

    def _inflects(self, tags: Tags) -> bool:
        return self._share(_inflection_context(tags), _CHANGED, 0.5) >= _RARE

    def _best_lemmas(self, analyses: Sequence[Analysis], tags: Tags) -> list[str]:
        """Return the lemmas of the analyses that suit these tags best."""
        fits = [(self._fit(tags, each.tag), each.lemma) for each in analyses]
        least = max(fits)[0] - _NEAR if fits else 0
        return list({lemma: None for fit, lemma in fits if fit > least})

    def _weigh(
        self, guesses: Mapping[str, float], listed: Sequence[str], form: str, tags: Tags
    ) -> dict[str, float]:
        """Turn guesses into probabilities: of the `listed` lemmas, if there are any."""
        weights, best = dict.fromkeys(listed, 1e-6), max(guesses.values())
        for guess, score in guesses.items():
            lemma = guess.lower()
            own = _listed_tags(lemma, self._lexicon)
            if listed and lemma not in listed:
                continue
            # Where new lemmas seldom change so, the form is better than a non-word such as `selfy`.
            if (
                not (own or listed)
                and self._share(_unlisted_context(tags), _change(form, lemma), 0.5) < _RARE
            ):
                lemma = form
            bonus = _ATTESTED if own == {_IN_TEXT} else _LISTED if own else 0
            weights[lemma] = weights.get(lemma, 0) + math.exp(score - best + bonus)
        return _normalized(weights)

    def _with_network(
        self, spellings: Mapping[str, float], lemma: str, form: str, scores: np.ndarray
    ) -> dict[str, float]:
        """Combine the probabilities of a lemma's spellings with the network's, [scripts]."""
        by_network = dict.fromkeys(spellings, 1e-9)
        of_casings = self._has_casing @ np.exp(scores - scores.max())  # [casings]
        for casing, weight in zip(CASINGS, of_casings.tolist(), strict=True):
            by_network[_recased(lemma, casing, form)] += weight
        return _normalized({s: p * by_network[s] ** _NETWORK_CASING for s, p in spellings.items()})

    def _count(self, key: str) -> Counter[str]:
        return sum((Counter(counts.get(key)) for counts in self._counts), Counter[str]())

    def _estimate_share(self, context: Context, outcome: str, prior: float) -> float:
        """Return an outcome's probability, smoothed from the coarsest context to the finest."""
        share = prior
        for counts in map(self._count, _keys(context)):
            share = (counts[outcome] + _SMOOTHING * share) / (counts.total() + _SMOOTHING)
        return share

    def _estimate_fit(self, tags: Tags, lexicon_tag: str) -> float:
        """Score how well a lexicon's tag suits a word's tags. It is -inf if it does not."""
        context = _analysis_context(tags, lexicon_tag)
        # Without any counts, `V;PST` suits `VERB` and `VBD` by its name.
        is_alike = any(tag.startswith(_part_of_speech(lexicon_tag)) for tag in tags)
        doubt = 0.05 if is_alike else 0.25 if self._inflects(tags[:1]) else 0.5
        wrong = self._estimate_share(context, _WRONG, doubt)
        if wrong > _MOST_WRONG or lexicon_tag == _IN_TEXT:
            return -math.inf
        right = self._estimate_share(context, _RIGHT, 0.9 if is_alike else 0.4)
        # Of two tags that are both mostly right, the usual one is meant.
        return math.log(right * (1 + self._count(_keys(context)[-1])[_RIGHT]))

    def _estimate_casings(self, context: Context) -> dict[str, float]:
        listed = context[3].split()
        priors = _normalized({casing: 9 if casing in listed else 1 for casing in CASINGS})
        return {c: self._estimate_share(context, c, prior) for c, prior in priors.items()}


def _normalized(weights: Mapping[str, float]) -> dict[str, float]:
    total = sum(weights.values())
    return {key: weight / total for key, weight in weights.items()}


def _recased(lemma: str, casing: str, form: str) -> str:
    """Give a lower-case lemma a casing. `keep` is the form's, as far as the two are alike."""
    if casing != "keep":
        return without_added_dots(form, CASINGS[casing](lemma))
    lowered = without_added_dots(form, form.lower())
    if (lemma := without_added_dots(form, lemma)) == lowered:
        return form
    size = shared_length(lemma, lowered)
    return form[:size] + lemma[size:]
