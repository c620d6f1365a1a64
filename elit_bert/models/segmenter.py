"""The model that splits raw text into sentences and words."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from elit_bert.corpus.limits import MAX_WORDS
from elit_bert.corpus.raw_text import Paragraph
from elit_bert.corpus.sentence import BLANK, NO_SPACE, ExtraRow, Sentence, Token
from elit_bert.embeddings.batching import plan_windows
from elit_bert.models.annotator import Options
from elit_bert.models.network_model import NetworkModel
from elit_bert.tasks.segmenter import task
from elit_bert.tasks.segmenter.atoms import (
    JOINED,
    Atom,
    Cleaned,
    MultiwordSplitter,
    as_tokens,
    clean,
    find_atoms,
)
from elit_bert.tasks.segmenter.lexicon import WINDOW, SegmenterLexicon


class PreparedParagraph(NamedTuple):
    """A paragraph as the segmenter reads it: cut into atoms, the smallest possible tokens."""

    paragraph: Paragraph
    cleaned: Cleaned
    atoms: list[Atom]
    windows: list[Sentence]  # of atoms; they overlap in a long paragraph
    labels: list[Token]  # for each atom, its token in the window whose label counts


class PreparedText(NamedTuple):
    """Paragraphs, and all their windows."""

    paragraphs: list[PreparedParagraph]
    windows: list[Sentence]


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

    def annotate(self, sentences: Sequence[Sentence], options: Options) -> None:
        """Do nothing: sentences are segmented already."""

    def segment(self, paragraphs: Sequence[Paragraph], options: Options) -> list[list[Sentence]]:
        prepared = self.read(paragraphs)
        super().annotate(prepared.windows, options)
        return self.sentences(prepared, options)

    def read(self, paragraphs: Sequence[Paragraph]) -> PreparedText:
        """Cut paragraphs into atoms, and those into windows for the network."""
        prepared = list(map(self._read, paragraphs))
        return PreparedText(prepared, [window for each in prepared for window in each.windows])

    def sentences(self, prepared: PreparedText, options: Options) -> list[list[Sentence]]:
        """Turn predicted boundary labels into each paragraph's sentences."""
        return [list(self._sentences(each, options)) for each in prepared.paragraphs]

    def _read(self, paragraph: Paragraph) -> PreparedParagraph:
        """Cut a paragraph into atoms, and those into windows for the network."""
        inputs, cleaned = self.description.config.inputs, clean(paragraph.text)
        atoms = find_atoms(cleaned.text)
        tokens = as_tokens(cleaned.text, atoms, inputs.plain_forms)
        if inputs.hint_size:
            self._lexicon.add_hints(tokens)
        windows, labels = [], []
        for start, stop, first, last in plan_windows(len(atoms), WINDOW) if atoms else ():
            window = Sentence(tokens[start:stop])
            windows.append(window.copy() if len(atoms) > WINDOW else window)  # Several overlap.
            labels += windows[-1].tokens[first - start : last - start]
        return PreparedParagraph(paragraph, cleaned, atoms, windows, labels)

    def _sentences(self, prepared: PreparedParagraph, options: Options) -> Iterator[Sentence]:
        """Turn the predicted boundary labels of a paragraph into sentences."""
        paragraph, (text, gaps), atoms, _, labels = prepared
        task.set_symbols_apart(labels, self._lexicon)
        task.keep_inner_capitals(labels)
        task.keep_abbreviations(labels, self._lexicon)
        task.keep_closing_marks(labels)
        allow_spaces = bool(self.description.labels["within tokens"])
        tokens = list(task.find_tokens(atoms, labels, allow_spaces))
        # Cleaning removed characters; `gaps` says where and how many, to restore the offsets.
        places, skipped = [place for place, _ in gaps], [0, *accumulate(n for _, n in gaps)]
        line, counted = paragraph.line, 0
        if paragraph.is_one_sentence and tokens:
            groups: Iterable[Sequence[task.Found]] = [tokens]
        else:
            groups = task.find_sentences(tokens, options.max_words or MAX_WORDS)
        for count, found in enumerate(groups, 1):
            start, end = found[0].start, found[-1].end
            comments = [f"# sent_id = {paragraph.number}-{count}", f"# text = {text[start:end]}"]
            sentence = Sentence([], ["# newpar", *comments] if count == 1 else comments)
            for token in found:
                self._add_token(sentence, text[token.start : token.end], token.label)
            before, within = bisect_right(places, start), bisect_right(places, end - 1)
            sentence.gaps = tuple((place - start, size) for place, size in gaps[before:within])
            start += skipped[before]
            line, counted = line + paragraph.text.count("\n", counted, start), start
            sentence.source, sentence.line = paragraph.source, line
            sentence.offset = paragraph.offset + start
            yield sentence

    def _add_token(self, sentence: Sentence, form: str, label: Token) -> None:
        """Append a token to a sentence: one word, or a multiword token with its words."""
        misc = NO_SPACE if label.upos == JOINED else BLANK
        words = self._splitter.words(form, label.xpos)
        if len(words) == 1:
            sentence.tokens.append(Token(form, misc=misc))
            return
        numbers = f"{len(sentence) + 1}-{len(sentence) + len(words)}"
        sentence.extra_rows.append(ExtraRow(len(sentence), (numbers, form, *[BLANK] * 7, misc)))
        sentence.tokens += map(Token, words)
