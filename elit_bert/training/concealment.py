"""Keep a corpus's rare and sensitive words out of a model's vocabularies and labels.

The lexicons of the lemmas and of the segmenter conceal their own words.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

from elit_bert.config import InputConfig
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK, Token
from elit_bert.embeddings.features import Vocabularies, collect_vocabularies, spelling
from elit_bert.models.folder import Description
from elit_bert.storage.privacy import as_hashes, hashed, is_sensitive
from elit_bert.tasks.base import COMBINATIONS
from elit_bert.tasks.lemma_lexicon import read_entries
from elit_bert.tasks.lemmas import LEXICON, conceal_lemma_labels
from elit_bert.tasks.segmenter.lexicon import (
    conceal_segmenter_labels,
    labelled_paragraphs,
    ordinary_atoms,
)

# A lexicalized label names a word after one of these signs: `obl:amid`, `prep_amid`, `Lex=amid`.
_LABEL_SIGN = re.compile(r"[:_=+]")
_AFFIX_WITH_DIGITS = re.compile(r"[<>].*\d.*\d")
# Subtypes of Universal Dependencies that are no words of the text.
_GRAMMATICAL_SUBTYPES = {
    *("agent", "desc", "npmod", "outer", "pass", "poss", "preconj", "predet", "prt", "relcl"),
    *("tmod", "unmarked", "xsubj"),
}


def conceal_vocabularies(vocabularies: Vocabularies, inputs: InputConfig) -> Vocabularies:
    """Drop the sensitive words, and hash the tables that may hold a word which occurred once."""
    concealed = dict(vocabularies)
    if "words" in concealed:
        concealed["words"] = [word for word in concealed["words"] if not is_sensitive(word)]
    if "attributes" in concealed:  # of the transition parser's tagger: a slot, then a value
        concealed["attributes"] = [a for a in concealed["attributes"] if not is_sensitive(a[1:])]
    if "clusters" in concealed:
        entries = (entry.split("\t", 2) for entry in concealed["clusters"])
        concealed["clusters"] = sorted(
            f"{coarse}\t{fine}\t{hashed(word)}"
            for coarse, fine, word in entries
            if not is_sensitive(word)
        )
    if inputs.min_count == 1:
        concealed |= {k: as_hashes(concealed[k]) for k in ("words", "spelling") if k in concealed}
    return concealed


def network_vocabularies(
    inputs: InputConfig, train: Sequence[Sentence], treebank: Sequence[Sentence] | None = None
) -> Vocabularies:
    """Collect a network's vocabularies, concealed, and without the parts of sensitive words.

    A segmenter trains on atoms, so it also passes the `treebank` that they were cut from.
    """
    kept = collect_vocabularies(inputs, train)
    if treebank is not None:
        sentences = (atoms for paragraph in labelled_paragraphs(treebank) for atoms in paragraph)
        forms = Counter(atom.form.lower() for atoms in sentences for atom in ordinary_atoms(atoms))
        if "words" in kept:
            kept["words"] = [w for w in kept["words"] if forms[w] >= min(inputs.min_count, 2)]
    else:
        forms = Counter(token.form for sentence in train for token in sentence)
    if "spelling" in kept:
        numbers = (form for form in forms if not form.isalpha() and not is_sensitive(form))
        ordinary = {affix for form in numbers for affix in spelling(form)}
        kept["spelling"] = [
            key for key in kept["spelling"] if key in ordinary or not _AFFIX_WITH_DIGITS.match(key)
        ]
    return conceal_vocabularies(kept, inputs)


def without_private_labels(sentences: Sequence[Sentence]) -> list[Sentence]:
    """Shorten each label that names a rare or sensitive word: `obl:amid` becomes `obl`."""
    private = _private_labels(sentences)
    if not private:
        return list(sentences)
    shorten = partial(_shortened, private)
    return [
        replace(sentence, tokens=[_relabelled(token, shorten) for token in sentence])
        if not private.isdisjoint(_labels(sentence))
        else sentence
        for sentence in sentences
    ]


def _labels(sentence: Sentence) -> Iterator[str]:
    for token in sentence:
        yield from (token.xpos, token.deprel, *token.feats.split("|"))
        yield from (edge.label for edge in token.edges)


def _named_words(label: str) -> list[str]:
    """Return the parts of a label that may be words of the text."""
    return [part for part in _LABEL_SIGN.split(label.lower())[1:] if any(map(str.isalnum, part))]


def _private_labels(sentences: Sequence[Sentence]) -> set[str]:
    """Find the labels that name a sensitive word, or a word that occurs once in the corpus."""
    uses: dict[str, list[Sentence]] = defaultdict(list)
    words = Counter[str]()
    for sentence in sentences:
        for label in set(_labels(sentence)):
            uses[label].append(sentence)
        words.update(_words(sentence))
    private = set()
    for label, (first, *others) in uses.items():
        named, its_words = _named_words(label), () if others else set(_words(first))
        is_rare = any(words[word] == 1 and word in its_words for word in named)
        if is_rare or (named and is_sensitive(_LABEL_SIGN.split(label, maxsplit=1)[1])):
            private.add(label)
    return private


def _words(sentence: Sentence) -> Iterator[str]:
    return (word for token in sentence for word in {token.form.lower(), token.lemma.lower()})


def _shortened(private: Collection[str], label: str) -> str:
    return _LABEL_SIGN.split(label)[0] if label in private else label


def _relabelled(token: Token, shorten: Callable[[str], str]) -> Token:
    feats = "|".join(feature for feature in token.feats.split("|") if shorten(feature) == feature)
    return replace(
        token,
        xpos=shorten(token.xpos),
        feats=feats or BLANK,
        deprel=shorten(token.deprel),
        edges=tuple(edge._replace(label=shorten(edge.label)) for edge in token.edges),
    )


def conceal_older_model(description: Description) -> tuple[Vocabularies, Vocabularies]:
    """Return the labels and vocabularies of a model of format 1 or 2, concealed as in format 3."""
    labels = description.labels
    if description.task == "segmenter":
        labels = conceal_segmenter_labels(labels)
    else:
        labels = _without_older_private_labels(description)
    if "lemma" in labels:
        labels |= conceal_lemma_labels(labels)
    return labels, conceal_vocabularies(description.vocabularies, description.config.inputs)


def _without_older_private_labels(description: Description) -> Vocabularies:
    """Drop an older model's private labels, although its corpus is not at hand.

    Its lemma lexicon shows which words are rare, and its word vocabulary which are frequent.
    """
    labels, counts = dict(description.labels), Counter[str]()
    for entry in read_entries(labels.get(LEXICON, ())):
        for form, times in entry.forms.items():
            counts[form.lower()] += times
    frequent = set(_GRAMMATICAL_SUBTYPES)
    if description.config.inputs.min_count > 1:
        frequent.update(description.vocabularies.get("words", ()))

    def is_private(label: str, is_edge: bool = False) -> bool:
        named = [word for part in label.split("|") for word in _named_words(part)]
        if is_edge and ":" in label:  # Most subtypes of enhanced edges are words.
            return is_sensitive(label) or not frequent.issuperset(named)
        return any(counts[word] == 1 or is_sensitive(word) for word in named)

    edges = "from_words" if description.task == "graph" else "graph.from_words"
    for kind in labels.keys() & {"xpos", "feats", "from_words", "tree.from_words", edges}:
        labels[kind] = [label for label in labels[kind] if not is_private(label, kind == edges)]
    if COMBINATIONS in labels:
        labels[COMBINATIONS] = [
            entry
            for entry in labels[COMBINATIONS]
            if not any(map(is_private, json.loads(entry)[0].values()))
        ]
    return labels
