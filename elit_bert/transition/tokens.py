"""Convert between sentences and the table of tokens that parser states point into."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from elit_bert.config import Config
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK, Token
from elit_bert.embeddings.cache import Embedder
from elit_bert.embeddings.features import Vocabularies
from elit_bert.models.folder import Description
from elit_bert.storage.privacy import word_table
from elit_bert.tasks.transition import FURTHER_ROOT, single_rooted
from elit_bert.transition import systems
from elit_bert.transition.systems import ABSENT, FIRST_TAG, FIRST_WORD, ROOT, System
from elit_bert.transition.tagger import Guesses, normalize_digits, sentence_borders

log = logging.getLogger(__name__)

UNKNOWN_WORD, RESERVED_WORDS = 2, 3
# Each has a weight for every feature of the tagger, and FEATS that name words have thousands.
_MOST_PREDICTED_ATTRIBUTES = 256


class Tokens(NamedTuple):
    """The inputs of a batch of sentences.

    Each array has a row for the absent token, one for the root, and then one for each word.
    """

    borders: np.ndarray  # [sentences + 1]
    words: np.ndarray  # [tokens]
    candidates: np.ndarray  # [tokens, k]
    chances: np.ndarray  # [tokens, k]
    sets: dict[str, np.ndarray]  # set-valued features, each [tokens, values]; spelling has ids

    def of_sentences(self, chosen: Sequence[int]) -> "Tokens":
        """Return the table of only the chosen sentences."""
        spans = [range(self.borders[index], self.borders[index + 1]) for index in chosen]
        rows = np.array([ABSENT, ROOT, *(row for span in spans for row in span)])
        borders = FIRST_WORD + np.cumsum([0, *map(len, spans)])
        sets = {name: matrix[rows] for name, matrix in self.sets.items()}
        return Tokens(borders, self.words[rows], self.candidates[rows], self.chances[rows], sets)


def _word(form: str, config: Config) -> str:
    return normalize_digits(form if config.inputs.word_key == "form" else form.lower())


def _morph_attributes(token: Token, config: Config) -> list[str]:
    """Return a word's FEATS as a list, with its UPOS if the parser predicts FEATS and tags XPOS."""
    names = [] if token.feats == BLANK else token.feats.split("|")
    if config.transition.morph == "predicted" and config.transition.tags == "xpos":
        return [*names, f"UPOS={token.upos}"] if token.has("upos") else names
    return names


def collect_words(config: Config, sentences: Sequence[Sentence]) -> Vocabularies:
    """Return the parser's vocabularies of words and of morphological attributes."""
    tokens = [token for sentence in sentences for token in sentence]
    counts = Counter(_word(token.form, config) for token in tokens)
    with_morph = tokens if config.transition.morph else []
    morph = Counter(name for token in with_morph for name in _morph_attributes(token, config))
    most = _MOST_PREDICTED_ATTRIBUTES if config.transition.morph == "predicted" else None
    return {
        "words": sorted(word for word, count in counts.items() if count >= config.inputs.min_count),
        "morph": sorted(name for name, _ in morph.most_common(most)),
    }


class Coder:
    """Converts a model's sentences to arrays and oracle actions, and its parses back."""

    def __init__(self, description: Description, bert: Embedder | None) -> None:
        self._config, self._bert, own = description.config, bert, description.config.transition
        labels, vocabularies = description.labels, description.vocabularies
        self.column, self.tags = own.tags, labels[own.tags]
        self._labels = [BLANK, *labels["from_words"], *labels["from_root"]]
        counts = len(labels["from_words"]), len(labels["from_root"])
        self.system = System(len(self.tags) if own.integrated else 1, bool(own.swap), *counts)
        words = enumerate(vocabularies["words"], RESERVED_WORDS)
        self._word_ids = word_table({word: number for number, word in words})
        self._morph_ids = {attribute: n for n, attribute in enumerate(vocabularies["morph"])}
        self._tag_ids = {tag: index for index, tag in enumerate(self.tags)}
        self._arc_ids = {
            (index > counts[0], label): index for index, label in enumerate(self._labels) if index
        }
        self.word_count = RESERVED_WORDS + len(self._word_ids)
        sizes = {
            "morph": len(self._morph_ids),
            "ktags": len(self.tags) * own.ktags,
            "bert": bert.size if bert else 0,
        }
        self.set_values = {name: n for name, n in sizes.items() if n and own.model == "neural"}

    def tokens(
        self, sentences: Sequence[Sentence], guesses: Guesses, morph: np.ndarray | None = None
    ) -> Tokens:
        """Build the token table.

        `morph` holds predicted FEATS, [words, attributes]; without it, the FEATS column is read.
        """
        text = [sentence.forms for sentence in sentences]
        forms = [form for sentence in text for form in sentence]
        ids = {f: self._word_ids.get(_word(f, self._config), UNKNOWN_WORD) for f in set(forms)}
        words = np.array([ABSENT, ROOT, *map(ids.__getitem__, forms)], np.int32)
        special = np.tile(np.array([[ABSENT], [ROOT]], np.int32), guesses.tags.shape[1])
        candidates = np.vstack([special, guesses.tags + FIRST_TAG])
        chances = np.vstack([np.zeros(special.shape, np.float32), guesses.chances])
        sets = {name: np.zeros((len(words), n), np.float32) for name, n in self.set_values.items()}
        if morph is not None:
            sets["morph"][FIRST_WORD:] = morph
        elif "morph" in sets:  # Equation 2
            given = self.given_morph(sentences)
            sets["morph"][FIRST_WORD:] = given / np.maximum(given.sum(axis=1, keepdims=True), 1)
        if "ktags" in sets:  # Equation 3
            np.put_along_axis(sets["ktags"][FIRST_WORD:], guesses.tags, guesses.chances, axis=1)
        if self._bert:
            np.concatenate(self._bert.vectors(text), out=sets["bert"][FIRST_WORD:])
        return Tokens(FIRST_WORD + sentence_borders(text), words, candidates, chances, sets)

    def given_morph(self, sentences: Sequence[Sentence]) -> np.ndarray:
        """Return [words, attributes], with 1 where a word's FEATS have the attribute."""
        tokens = [token for sentence in sentences for token in sentence]
        given = np.zeros((len(tokens), len(self._morph_ids)), np.float32)
        for row, token in zip(given, tokens, strict=True):
            names = _morph_attributes(token, self._config)
            row[[self._morph_ids[name] for name in names if name in self._morph_ids]] = 1
        return given

    def gold_tags(self, sentences: Sequence[Sentence]) -> np.ndarray:
        """Return each word's tag number, [words], with -1 where no tag is given."""
        tags = (getattr(token, self.column) for sentence in sentences for token in sentence)
        return np.array([self._tag_ids.get(tag, -1) for tag in tags], np.int32)

    def derivations(self, sentences: Sequence[Sentence], tokens: Tokens) -> dict[int, np.ndarray]:
        """Return the oracle's actions for each sentence that has a complete tree, by its index."""
        gold = np.concatenate([[-1] * FIRST_WORD, self.gold_tags(sentences)]) + FIRST_TAG
        # A gold tag that is no candidate cannot be shifted, so the tagger's best tag is.
        is_offered = (tokens.candidates == gold[:, None]).any(axis=1)
        shifts = np.where(is_offered, gold, tokens.candidates[:, 0]) - FIRST_TAG
        shifts *= self.system.shifts > 1
        derivations, lifted = {}, 0
        for index, sentence in enumerate(sentences):
            arcs = single_rooted(sentence)
            if any(head is None or label == BLANK for head, label in arcs):
                continue
            heads = np.array([0, *(head for head, _ in arcs)])
            labels = np.array([0, *(self._arc_ids[head == 0, label] for head, label in arcs)])
            lifted += not self.system.has_swap and systems.lift(heads) > 0
            own = shifts[tokens.borders[index] - 1 : tokens.borders[index + 1]]
            derivations[index] = systems.derive(self.system, heads, labels, own)
        if lifted:
            log.info("lifted %d non-projective trees; transition.swap=true keeps them", lifted)
        if partial := len(sentences) - len(derivations):
            log.warning(
                "%d sentences lack some heads or labels, so only the tagger learns from them",
                partial,
            )
        return derivations

    def write(self, sentences: Sequence[Sentence], tokens: Tokens, analysis: np.ndarray) -> None:
        """Write the heads, labels and tags of `Beam.analysis` into the sentences."""
        # analysis: [tokens, 3], each one's head token, label and tag
        rows = iter(analysis[FIRST_WORD:].tolist())
        for sentence, first in zip(sentences, tokens.borders.tolist(), strict=False):
            for token, (head, label, tag) in zip(sentence.tokens, rows, strict=False):
                token.head, token.deprel = max(0, head - first + 1), self._labels[label]
                if token.deprel.endswith(FURTHER_ROOT):
                    token.head, token.deprel = 0, token.deprel.removesuffix(FURTHER_ROOT)
                setattr(token, self.column, self.tags[tag - FIRST_TAG])
