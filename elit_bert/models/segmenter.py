"""A segmenter: it turns paragraphs into sentences, and lets sentences through."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from elit_bert.corpus.paragraphs import Paragraph
from elit_bert.corpus.sentence import BLANK, NO_SPACE, ExtraRow, Sentence, Token
from elit_bert.inputs.windows import plan_windows
from elit_bert.models.network_model import NetworkModel
from elit_bert.models.options import Options
from elit_bert.tasks.segmenter import boundaries
from elit_bert.tasks.segmenter.atoms import JOINED, Atom, Cleaned, as_tokens, clean, find_atoms
from elit_bert.tasks.segmenter.examples import WINDOW
from elit_bert.tasks.segmenter.lexicon import Lexicon
from elit_bert.tasks.segmenter.splits import Splitter


class Reading(NamedTuple):
    """A paragraph as the network reads it. `labels` are those atoms of the windows that count."""

    paragraph: Paragraph
    cleaned: Cleaned
    atoms: list[Atom]
    windows: list[Sentence]
    labels: list[Token]


class Segmenter(NetworkModel):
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
    def _lexicon(self) -> Lexicon:
        return Lexicon(self.description.labels, self.description.config.head.abbreviations.split())

    @cached_property
    def _splitter(self) -> Splitter:
        return Splitter(self.description.labels["splits"])

    def annotate(self, sentences: Sequence[Sentence], options: Options) -> None:
        """Sentences are segmented already."""

    def segment(self, paragraphs: Sequence[Paragraph], options: Options) -> list[list[Sentence]]:
        readings = list(map(self.read, paragraphs))
        super().annotate([window for each in readings for window in each.windows], options)
        return [list(self.sentences(reading, options)) for reading in readings]

    def read(self, paragraph: Paragraph) -> Reading:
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
        return Reading(paragraph, cleaned, atoms, windows, labels)

    def sentences(self, reading: Reading, options: Options) -> Iterator[Sentence]:
        """Once the reading's windows are labelled."""
        paragraph, (text, gaps), atoms, _, labels = reading
        boundaries.set_symbols_apart(labels, self._lexicon)
        boundaries.keep_inner_capitals(labels)
        boundaries.keep_abbreviations(labels, self._lexicon)
        boundaries.keep_closing_marks(labels)
        allow_spaces = bool(self.description.labels["within tokens"])
        tokens = list(boundaries.find_tokens(atoms, labels, allow_spaces))
        places, skipped = [place for place, _ in gaps], [0, *accumulate(n for _, n in gaps)]
        line, counted = paragraph.line, 0
        is_whole = paragraph.is_one_sentence and tokens
        groups = [tokens] if is_whole else boundaries.find_sentences(tokens, options.max_words)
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
        misc = NO_SPACE if label.upos == JOINED else BLANK
        words = self._splitter.words(form, label.xpos)
        if len(words) == 1:
            sentence.tokens.append(Token(form, misc=misc))
            return
        numbers = f"{len(sentence) + 1}-{len(sentence) + len(words)}"
        sentence.extra_rows.append(ExtraRow(len(sentence), (numbers, form, *[BLANK] * 7, misc)))
        sentence.tokens += map(Token, words)
