"""Lemmatization: the labels and the task head.

The network scores an edit script for each word. A form that training had often gets a lemma that it
had there; `lemma_lexicon.py` has those forms and the edit scripts. Any other form is looked up in
the evidence from `--lexicon` and `--text`, if the model has any (`lemma_evidence.py`). What is left
goes to `lemma_guesser.py`.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from elit_bert.corpus.columns import TAG_COLUMNS
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK, Token
from elit_bert.storage.privacy import is_sensitive
from elit_bert.tasks.base import ClassHead, note_probability, softmax
from elit_bert.tasks.lemma_evidence import EVIDENCE, LemmaEvidence
from elit_bert.tasks.lemma_guesser import LemmaGuesser
from elit_bert.tasks.lemma_lexicon import (
    EditScript,
    LemmaLexicon,
    LexiconEntry,
    Reading,
    Tags,
    collect_entries,
    find_script,
    is_sensitive_reading,
    rare_form_statistics,
    read_entries,
    spelled_readings,
    storable_scripts,
    stored_entries,
    without_added_dots,
)

_SIGNS_OF_ADDRESS = ("#", "@", "://", "www.")  # A hashtag or a URL does not inflect.
LEXICON, RARE_FORMS = "lexicon", "rare forms"  # their keys among a model's labels
_MOST_SETTLED = 100_000  # So many word types take about 25 MB.


def collect_lemma_labels(
    sentences: Sequence[Sentence], tag_columns: Sequence[str], with_lexicon: bool
) -> dict[str, list[str]]:
    """Return the edit scripts and, if asked, the lexicon. No label spells out a rare word."""
    pairs = Counter((t.form, t.lemma) for s in sentences for t in s if t.has("lemma"))
    uses = Counter[EditScript]()
    for (form, lemma), times in pairs.items():
        uses[find_script(form, lemma)] += 0 if is_sensitive(form) or is_sensitive(lemma) else times
    entries = collect_entries(sentences, tag_columns) if with_lexicon else None
    return _stored_labels(uses, entries)


def conceal_lemma_labels(labels: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Convert the labels of a model of format 1 or 2, which spell out every form, to format 3."""
    uses = Counter(dict.fromkeys(map(EditScript.from_label, labels["lemma"]), 0))
    if LEXICON not in labels:
        return _stored_labels(uses, None)
    # A model that went on from another may list one use of a form twice.
    merged: dict[tuple[EditScript, Tags], Counter[str]] = defaultdict(Counter)
    for script, tags, forms in read_entries(labels[LEXICON]):
        merged[script, tags] |= Counter(forms)
    entries = [LexiconEntry(*key, forms) for key, forms in merged.items()]
    for reading in spelled_readings(entries):
        uses[reading.script] += 0 if is_sensitive_reading(reading) else reading.times
    return _stored_labels(uses, entries)


def _stored_labels(
    uses: Mapping[EditScript, int], entries: Sequence[LexiconEntry] | None
) -> dict[str, list[str]]:
    """Return the labels to store. `uses` counts each script's words that are not sensitive."""
    scripts = storable_scripts(uses)
    labels = {"lemma": [script.to_label() for script in sorted(scripts or {EditScript("keep")})]}
    if entries is None:
        return labels
    readings, counts = list(spelled_readings(entries)), Counter[str]()
    for reading in readings:
        counts[reading.form] += reading.times
    spelled, rare, left_out = [], [], []
    for reading in readings:
        if is_sensitive_reading(reading) or reading.script not in scripts:
            left_out.append(reading)
        elif counts[reading.form] > 1:
            spelled.append(reading)
        else:
            rare.append(reading)
    labels[LEXICON] = stored_entries(spelled, rare, left_out)
    labels[RARE_FORMS] = rare_form_statistics(spelled, rare)
    labels[EVIDENCE] = []  # `--lexicon`, `--text` and `--init` add to it.
    return labels


class LemmaHead(ClassHead):
    """Chooses each word's lemma. It reads the word's tags, so it decodes after the tags' heads.

    Without a lexicon, it applies the best edit script for which the form is long enough.
    """

    def __init__(
        self, labels: Mapping[str, Sequence[str]], first: int = 0, per_sentence: bool = False
    ) -> None:
        super().__init__("lemma", labels["lemma"], first, per_sentence)
        self._scripts = [EditScript.from_label(label) for label in self.labels]
        self._script_ids = {script: index for index, script in enumerate(self._scripts)}
        self._model_labels = labels
        self._tag_columns = [column for column in TAG_COLUMNS if column in labels]
        # The lemmas that do not depend on the network's scores, by form, UPOS and XPOS.
        self._settled: dict[tuple[str, str, str], str] = {}

    @cached_property
    def _lexicon(self) -> LemmaLexicon:
        return LemmaLexicon(read_entries(self._model_labels[LEXICON]))

    @cached_property
    def _evidence(self) -> LemmaEvidence | None:
        stored = self._model_labels.get(EVIDENCE)
        return LemmaEvidence(stored, self._scripts) if stored else None

    @cached_property
    def _guesser(self) -> LemmaGuesser:
        readings = list(spelled_readings(self._lexicon.entries))
        return LemmaGuesser(readings, self._scripts, self._model_labels.get(RARE_FORMS, ()))

    def gold_class(self, token: Token) -> int | None:
        if not token.has("lemma"):
            return None
        return self._script_ids.get(find_script(token.form, token.lemma))

    def decode(self, scores: np.ndarray, sentences: Sequence[Sentence], *_: np.ndarray) -> None:
        # scores: [length, batch, scripts]
        if len(self._settled) > _MOST_SETTLED:
            self._settled = {}
        settled = self._settled.get
        for row, sentence in enumerate(sentences):
            for position, token in enumerate(sentence.tokens, self._first):
                if token.lemma != BLANK:
                    continue
                lemma = settled((token.form, token.upos, token.xpos))
                if lemma and token.probabilities is None:
                    token.lemma = lemma
                else:
                    self._choose(token, scores[position, row])

    def _choose(self, token: Token, scores: np.ndarray) -> None:
        """Write a word's best lemma. `scores` is [scripts]."""
        if LEXICON not in self._model_labels:
            best = int(scores.argmax())
            token.lemma = self._first_that_fits(token.form, best, scores)
            note_probability(token, "lemma", scores, best)
            return
        tags = tuple([getattr(token, column) for column in self._tag_columns]) or (BLANK,)
        lemmas = self._score_lemmas(token.form, tags, scores)
        if isinstance(lemmas, str):
            self._settled[token.form, token.upos, token.xpos] = lemmas
            lemmas = {lemmas: 0.0}
        token.lemma = max(lemmas, key=lemmas.__getitem__)
        if token.probabilities is not None:
            values = np.array([*lemmas.values()])
            note_probability(token, "lemma", values, int(values.argmax()))

    def _first_that_fits(self, form: str, best: int, scores: np.ndarray) -> str:
        if not (lemma := self._scripts[best].apply(form)):
            lemmas = (self._scripts[index].apply(form) for index in np.argsort(-scores))
            lemma = next(filter(None, lemmas), form)
        return without_added_dots(form, lemma)

    def _score_lemmas(self, form: str, tags: Tags, scores: np.ndarray) -> str | dict[str, float]:
        """Return a form's candidate lemmas with their scores, or its one lemma in any sentence."""
        evidence, seen = self._evidence, self._readings(form, tags)
        if sum([reading.times for reading in seen]) > (0 if evidence else 1):
            if all(reading.lemma == seen[0].lemma for reading in seen):
                return seen[0].lemma
            counts = Counter[tuple[str, EditScript]]()
            for reading in seen:
                counts[reading.lemma, reading.script] += reading.times
            return {
                lemma: math.log(count) + float(scores[self._script_ids[script]])
                for (lemma, script), count in counts.items()
            }
        if not seen and not form.isalpha():
            if any(sign in form for sign in _SIGNS_OF_ADDRESS):
                return form
            if number := self._lexicon.number_lemma(form):
                return number
        if not seen and form != form.lower():  # as at the start of a sentence
            seen = self._readings(form.lower(), tags)

        def guess() -> dict[str, float]:
            return self._guesser.guess(form, tags[0], seen, softmax(scores))

        if evidence is None:
            return guess()
        # A frequent word with a tag that it never had is likely mistagged. The network knows it.
        is_doubtful = (
            not seen and self._lexicon.is_frequent(form) and not evidence.lists(form, tags)
        )
        return guess() if is_doubtful else evidence.score_lemmas(form, tags, seen, scores, guess)

    def _readings(self, form: str, tags: Tags) -> list[Reading]:
        """Return a form's readings in training. Those with another fine tag yield to a lexicon."""
        seen = self._lexicon.readings(form, tags)
        is_inexact = seen and seen[0].tags != tags
        return [] if is_inexact and self._evidence and self._evidence.lists(form, tags) else seen
