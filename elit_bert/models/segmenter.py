"""The model that splits raw text into sentences and words.

A block of paragraphs is cut into atoms at once. The network scores them in windows, the scores
become `Boundaries`, and those become sentences.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise, repeat
from typing import NamedTuple

import numpy as np

from elit_bert.corpus.limits import MAX_WORDS
from elit_bert.corpus.raw_text import Paragraph
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK, NO_SPACE, ExtraRow, Token
from elit_bert.embeddings.batching import Window, plan_windows
from elit_bert.models.annotator import Options
from elit_bert.models.network_model import NetworkModel
from elit_bert.storage.privacy import word_test
from elit_bert.tasks.base import softmax
from elit_bert.tasks.segmenter.atoms import (
    INSIDE,
    JOINED,
    SPACED,
    Atoms,
    Cleaned,
    as_read,
    clean,
    cut_out,
    find_atoms,
)
from elit_bert.tasks.segmenter.boundaries import Boundaries
from elit_bert.tasks.segmenter.hints import SegmenterLexicon
from elit_bert.tasks.segmenter.junctions import JUNCTIONS, LEAST_ODDS, NETWORK_WEIGHT, Junctions
from elit_bert.tasks.segmenter.lexicon import WINDOW
from elit_bert.tasks.segmenter.splits import WHOLE, MultiwordSplitter
from elit_bert.tasks.segmenter.task import AtomWindow

_LONGEST_KEPT, _CONTEXT = 200, 16  # atoms that a window decides, and that it reads on each side


class PreparedText(NamedTuple):
    """A block of paragraphs as the segmenter reads it."""

    paragraphs: Sequence[Paragraph]
    cleaned: list[Cleaned]
    text: str  # the cleaned paragraphs, joined by spaces
    starts: list[int]  # of each paragraph in `text`, and of one more
    atoms: Atoms
    forms: list[str]  # of the atoms, as the network reads them
    lasts: list[int]  # the index of the last atom of each paragraph that has any
    windows: list[AtomWindow]  # They overlap in a long paragraph.


class _Tokens(NamedTuple):
    """The tokens of a block, before they are grouped into sentences."""

    whole: list[Token]
    starts: list[int]  # in the block's text
    ends: list[int]
    multiword: list[int]  # the indices of those that are split
    words: dict[int, list[str]]  # by those indices


class Segmenter(NetworkModel):
    """A model that splits raw text into sentences and words, by labelling its atoms."""

    @property
    def columns(self) -> list[str]:
        return []

    @property
    def requires(self) -> list[str]:
        return []

    @property
    def reads_text(self) -> bool:
        return True

    @cached_property
    def _lexicon(self) -> SegmenterLexicon:
        return SegmenterLexicon(
            self.description.labels, self.description.config.head.abbreviations.split()
        )

    @cached_property
    def _splitter(self) -> MultiwordSplitter:
        return MultiwordSplitter(self.description.labels["splits"])

    @cached_property
    def _junctions(self) -> Junctions | None:
        stored = self.description.labels.get(JUNCTIONS)
        return Junctions(stored) if stored else None

    @cached_property
    def _has_embedding(self) -> Callable[[str], bool]:
        return word_test(self.description.vocabularies.get("words", ()))

    def _is_word(self, word: str) -> bool:
        return self._lexicon.is_lower_case(word.lower()) or self._has_embedding(word.lower())

    def annotate(self, sentences: Sequence[Sentence], options: Options) -> None:
        """Do nothing: sentences are segmented already."""

    def segment(self, paragraphs: Sequence[Paragraph], options: Options) -> list[list[Sentence]]:
        prepared = self.read(paragraphs)
        super().annotate(prepared.windows, options)
        return self.sentences(prepared, options)

    def read(self, paragraphs: Sequence[Paragraph]) -> PreparedText:
        """Cut `paragraphs` into atoms, and those into windows for the network."""
        inputs = self.description.config.inputs
        cleaned = [clean(paragraph.text, self._is_word) for paragraph in paragraphs]
        texts = [each.text for each in cleaned]
        text, starts = " ".join(texts), [0, *accumulate(len(each) + 1 for each in texts)]
        atoms = find_atoms(*texts)
        forms = as_read(cut_out(text, atoms.starts, atoms.ends), inputs.plain_forms)
        borders = np.unique(atoms.starts.searchsorted(starts)).tolist()  # between paragraphs
        lasts, is_spaced = [border - 1 for border in borders[1:]], atoms.is_spaced.tolist()
        hints = self._lexicon.hints(forms, is_spaced, lasts) if inputs.hint_size else repeat(BLANK)
        spacing = map((JOINED, SPACED).__getitem__, is_spaced)
        tokens = list(map(Token, forms, repeat(BLANK), spacing, repeat(BLANK), hints))
        windows = [
            AtomWindow(tokens[first + start : first + stop], kept=slice(kept - start, end - start))
            for first, border in pairwise(borders)
            for start, stop, kept, end in self._plan_windows(border - first)
        ]
        return PreparedText(paragraphs, cleaned, text, starts, atoms, forms, lasts, windows)

    def _plan_windows(self, length: int) -> list[Window]:
        if self._lexicon.is_older:
            return plan_windows(length, WINDOW)
        count = -(-length // _LONGEST_KEPT)
        return [
            Window(max(0, start - _CONTEXT), min(length, stop + _CONTEXT), start, stop)
            for start, stop in pairwise(length * part // count for part in range(count + 1))
        ]

    def sentences(self, prepared: PreparedText, options: Options) -> list[list[Sentence]]:
        """Return each paragraph's sentences, once the windows of `prepared` have their scores.

        `options` may limit a sentence's length, and name a dictionary.
        """
        found: list[list[Sentence]] = [[] for _ in prepared.paragraphs]
        if not prepared.forms:
            return found
        boundaries, chances = self._boundaries(prepared)
        if options.dictionary:
            boundaries.keep_terms(options.dictionary)
            chances[boundaries.in_term, self.heads[0].labels.index(WHOLE)] = 1
        token_ends = boundaries.token_ends(bool(self.description.labels["within tokens"]))
        tokens = self._tokens(prepared, token_ends, chances)
        groups: list[list[range]] = [[] for _ in prepared.paragraphs]
        for group in boundaries.sentences(token_ends, options.max_words or MAX_WORDS):
            groups[bisect_right(prepared.starts, tokens.starts[group.start]) - 1].append(group)
        for index, its in enumerate(groups):
            if its and prepared.paragraphs[index].is_one_sentence:
                its[:] = [range(its[0].start, its[-1].stop)]
            found[index] += _paragraph_sentences(prepared, index, tokens, its)
        return found

    def _boundaries(self, prepared: PreparedText) -> tuple[Boundaries, np.ndarray]:
        """Return the corrected boundaries, and the chance of each split: [atoms, splits]."""
        splits, ends = (  # [atoms, splits], [atoms, 2]
            np.concatenate([window.scores[head.name] for window in prepared.windows])
            for head in self.heads[:2]
        )
        chances = softmax(splits)
        inside = chances[:, self.heads[0].labels.index(INSIDE)].clip(1e-6, 1 - 1e-6)
        ends_paragraph = np.zeros(len(inside), bool)
        ends_paragraph[prepared.lasts] = True
        odds = np.log(inside / (1 - inside)), ends[:, 1] - ends[:, 0]
        text, atoms, forms = prepared.text, prepared.atoms, prepared.forms
        boundaries = Boundaries(text, atoms, forms, ends_paragraph, *odds)
        boundaries.correct(self._lexicon)
        return boundaries, chances

    def _tokens(self, prepared: PreparedText, lasts: np.ndarray, chances: np.ndarray) -> _Tokens:
        """Build the tokens that end with the atoms `lasts`, and split the multiword ones."""
        atoms, labels = prepared.atoms, self.heads[0].labels
        starts, ends = atoms.starts[np.append(0, lasts[:-1] + 1)], atoms.ends[lasts]  # [tokens]
        tokens = list(map(Token, cut_out(prepared.text, starts, ends)))
        for index in np.flatnonzero(~atoms.is_spaced[lasts]).tolist():
            tokens[index].misc = NO_SPACE
        # For this decision, all splitting rules count as one label. Then one that fits is chosen.
        inside, whole = (chances[lasts, labels.index(label)] for label in (INSIDE, WHOLE))
        words = {}
        for index in np.flatnonzero((inside <= 0.5) & (1 - inside > 2 * whole)).tolist():
            form, last = tokens[index].form, lasts[index]
            usual = self._lexicon.likely_split(prepared.forms[last])
            label = self._splitter.choose(form, chances[last], usual)
            if len(its_words := self._splitter.words(form, label)) > 1:
                words[index] = its_words
        if self._junctions:  # Where one fits, they find the words, and share the decision.
            odds = np.log((1 - inside - whole).clip(1e-9) / whole.clip(1e-9))  # [tokens]
            for index in np.flatnonzero((inside <= 0.5) & (odds > LEAST_ODDS)).tolist():
                its_words, own_odds = self._junctions.best_split(tokens[index].form)
                if own_odds + NETWORK_WEIGHT * odds[index] > 0:
                    words[index] = its_words
                elif len(its_words) > 1:
                    words.pop(index, None)
        return _Tokens(tokens, starts.tolist(), ends.tolist(), sorted(words), words)


def _paragraph_sentences(
    prepared: PreparedText, index: int, tokens: _Tokens, groups: Sequence[range]
) -> Iterator[Sentence]:
    """Build the sentences of one paragraph, with their places in the input."""
    paragraph, (text, gaps) = prepared.paragraphs[index], prepared.cleaned[index]
    # Cleaning removed characters; `gaps` says where and how many, to restore the offsets.
    places, skipped = [place for place, _ in gaps], [0, *accumulate(n for _, n in gaps)]
    line, counted, first = paragraph.line, 0, prepared.starts[index]
    for count, group in enumerate(groups, 1):
        start, end = tokens.starts[group.start] - first, tokens.ends[group.stop - 1] - first
        comments = [f"# sent_id = {paragraph.number}-{count}", f"# text = {text[start:end]}"]
        sentence = Sentence([], ["# newpar", *comments] if count == 1 else comments)
        _add_words(sentence, tokens, group)
        if gaps:
            before, within = bisect_right(places, start), bisect_right(places, end - 1)
            sentence.gaps = tuple((place - start, size) for place, size in gaps[before:within])
            start += skipped[before]
        line, counted = line + paragraph.text.count("\n", counted, start), start
        sentence.source, sentence.line = paragraph.source, line
        sentence.offset = paragraph.offset + start
        yield sentence


def _add_words(sentence: Sentence, tokens: _Tokens, group: range) -> None:
    """Give a sentence the words of its tokens, and a row for each multiword token."""
    position, split = group.start, tokens.multiword
    for index in split[bisect_left(split, group.start) : bisect_left(split, group.stop)]:
        sentence.tokens += tokens.whole[position:index]
        token, words, count = tokens.whole[index], tokens.words[index], len(sentence.tokens)
        cells = (f"{count + 1}-{count + len(words)}", token.form, *[BLANK] * 7, token.misc)
        sentence.extra_rows.append(ExtraRow(count, cells))
        sentence.tokens += map(Token, words)
        position = index + 1
    sentence.tokens += tokens.whole[position : group.stop]
