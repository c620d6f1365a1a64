"""The options of prediction, and the annotation of a stream of text or sentences in blocks."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import Any

from elit_bert.config import MAX_BEAM
from elit_bert.corpus.columns import SPAN_COLUMNS
from elit_bert.corpus.dictionary import Dictionary, Terms
from elit_bert.corpus.folders import PathLike
from elit_bert.corpus.formats.documents import Fields
from elit_bert.corpus.limits import Limits, word_limit
from elit_bert.corpus.provenance import drop_outdated_columns
from elit_bert.corpus.raw_text import Paragraph, place_sentences
from elit_bert.corpus.reading import Item, Reader
from elit_bert.corpus.sentence import PredictionStep, Sentence
from elit_bert.corpus.writing import widen_output_format, with_span_labels_kept
from elit_bert.embeddings.batching import split_into_blocks
from elit_bert.errors import InputError
from elit_bert.models.language import LanguageCheck
from elit_bert.parallel.processes import Shard
from elit_bert.parallel.threads import rare_collections, releasing

log = logging.getLogger(__name__)

BLOCK_WORDS = 10_000  # Read this far ahead, to batch sentences of similar length together.

# Work on one block: `segment_block` or `annotate_block`.
BlockStep = Callable[["Annotator", "Options", list[Item]], list[Sentence]]
# Runs a pipeline's step on each block and yields the results in order, here or on workers.
MapBlocks = Callable[[Any, BlockStep, "Options", Iterable[list[Item]]], Iterable[list[Sentence]]]


@dataclass(frozen=True)
class Options:
    """Everything that a user can choose for a prediction. `elit_bert.predict` describes each.

    Wrong values are refused here, before any model is loaded.
    """

    # How to annotate. None stands for the model's own choice.
    beam: int | None = None
    batch_words: int | None = None
    keep_existing: bool = False
    probabilities: bool = False
    max_words: int | None = None
    on_error: str = "stop"
    dictionary: Dictionary | None = None
    # How to read the input.
    format: str | None = None
    encoding: str | None = None
    lines: str | None = None
    text_field: str | None = None
    id_field: str | None = None
    shard: str | None = None
    # How to load the models, and where to run them.
    bert: PathLike | None = None
    int8: bool | None = None
    runtime: str = "auto"
    device: str = "auto"
    threads: int | None = None
    scheduler: str | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        if self.beam is not None and not 1 <= self.beam <= MAX_BEAM:
            raise InputError(f"--beam must be from 1 to {MAX_BEAM}, not {self.beam}")
        if self.batch_words is not None and self.batch_words < 1:
            raise InputError(f"--batch-words must be at least 1, not {self.batch_words}")
        self.reader()  # Each of these checks its own values.
        self.limits()
        self.parsed_shard()

    @property
    def block_words(self) -> int:
        """The number of words that are read before they are annotated together."""
        return max(BLOCK_WORDS, self.batch_words or 0)

    def reader(self, assume: str | None = None) -> Reader:
        """Build the input's reader. `assume` is the format of a file that could have several."""
        fields = Fields(self.text_field, self.id_field)
        return Reader(self.format, self.encoding, self.lines, fields, assume)

    def limits(self, is_quadratic: bool = True) -> Limits:
        """Build the limits on a sentence's length; by default, a parser's."""
        return Limits(word_limit(self.max_words, is_quadratic), self.on_error)

    def parsed_shard(self) -> Shard | None:
        """Return `shard` as numbers."""
        return None if self.shard is None else Shard.parse(self.shard)


class Annotator(ABC):
    """The base of `Model` and `Pipeline`. Subclasses segment and annotate one block."""

    is_default = False  # whether it runs because the user named no model
    dictionary: Dictionary | None = None  # for the calls that name none

    @property
    @abstractmethod
    def columns(self) -> list[str]:
        """The `Token` attributes that `predict` fills."""

    @property
    def reads_text(self) -> bool:
        """Whether it has a segmenter, and so accepts raw text."""
        return False

    @property
    @abstractmethod
    def is_quadratic(self) -> bool:
        """Whether its cost grows with the square of a sentence's length, as a parser's does."""

    @abstractmethod
    def vocabulary(self) -> list[str]:
        """Return the words that it has learned embeddings for."""

    @cached_property
    def language_check(self) -> LanguageCheck:
        """The check that an English model is given English."""
        return LanguageCheck(self.vocabulary(), refuses=self.is_default)

    def for_input(self, items: Iterable[Item]) -> tuple["Annotator", Iterator[Item]]:
        """Return what is to annotate these `items`, and the items with their language checked."""
        return self, self.language_check.checked(items)

    def segment(self, paragraphs: Sequence[Paragraph], options: Options) -> list[list[Sentence]]:
        """Split each paragraph into sentences and words."""
        raise InputError("raw text needs a segmenter")

    @abstractmethod
    def complete(self, block: Sequence[Sentence], options: Options) -> None:
        """Annotate sentences in place. One that is too long gets a comment instead."""

    def predict(
        self,
        sentences: str | Iterable[str | Sentence | Sequence[str]],
        *,
        beam: int | None = None,
        batch_words: int | None = None,
        keep_existing: bool = False,
        probabilities: bool = False,
        max_words: int | None = None,
        on_error: str = "stop",
        lines: str | None = None,
        dictionary: "Terms | None" = None,
    ) -> Iterator[Sentence]:
        """Annotate sentences or raw text. The input is not changed.

        Args:
            sentences: `Sentence`s or lists of words. With a segmenter, also raw text: one string,
                or several in a list, a dict or a pandas Series. A text's index or key becomes
                the `document` of its sentences.
            beam: The beam width of a transition parser. By default, the model's own.
            batch_words: The maximum number of words per batch. By default it suits the device.
            keep_existing: Fill only empty cells, and build the tree around the given heads.
            probabilities: Put the probability of each decision in `Token.probabilities`.
            max_words: The maximum number of words in a sentence. By default, 1,000 for a parser
                and 100,000 for a tagger.
            on_error: What to do with a sentence that is too long. `"stop"` raises `InputError`;
                `"pass"` yields it without annotation, with a comment that says why.
            lines: What one line of raw text is: `"sentence"`, `"paragraph"`, `"document"`, or
                `"wrapped"`, where only blank lines separate paragraphs. The default, `"auto"`,
                tells wrapped lines from headings, list items and paragraphs.
            dictionary: Terms and names that the segmenter keeps whole: a file with one on each
                line, or a list of them. By default, those that `load` was given.

        Yields:
            Annotated copies of the sentences, in the input's order.
        """
        terms = None if dictionary is None else Dictionary.of(dictionary)
        options = Options(
            beam, batch_words, keep_existing, probabilities, max_words, on_error, terms, lines=lines
        )
        model, items = self.for_input(options.reader().read_objects(sentences, self.reads_text))
        predicted = set(model.columns)
        if predicted.isdisjoint(SPAN_COLUMNS):
            yield from model.annotate_stream(number_items(items), options)
            return
        # Written back, a column file must show the predicted spans, and not those that it had.
        found = model.annotate_stream(number_items(keep_span_labels(items, predicted)), options)
        yield from widen_output_format(found, predicted, "conllu")

    def __call__(self, text: str | Iterable[Any], **options: Any) -> list[Sentence]:
        """Annotate sentences or raw text, and return a list.

        Args:
            text: What `predict` takes: `Sentence`s, lists of words, or raw text.
            **options: Any keyword argument of `predict`, with the same default.
        """
        return list(self.predict(text, **options))

    def annotate_stream(
        self,
        items: Iterable[Item],
        options: Options,
        skip: int = 0,
        map_blocks: MapBlocks | None = None,
    ) -> Iterator[Sentence]:
        """Yield the annotated sentences of paragraphs and sentences, one block at a time.

        Args:
            items: The output of `number_items`. Its sentences are annotated in place.
            options: The user's choices.
            skip: The number of first sentences to leave out, because a job is being resumed.
            map_blocks: Sends the blocks to workers. By default they stay in this process.
        """
        limits = options.limits(self.is_quadratic)
        dictionary = options.dictionary or self.dictionary
        options = replace(options, max_words=limits.max_words, dictionary=dictionary)
        if dictionary and not self.reads_text:
            raise InputError("a dictionary is for a segmenter, and none of the models is one")

        def run(step: BlockStep, items: Iterable[Item]) -> Iterator[Sentence]:
            blocks = split_into_blocks(items, options.block_words)
            if map_blocks:
                return chain.from_iterable(map_blocks(self, step, options, blocks))
            return chain.from_iterable(step(self, options, block) for block in releasing(blocks))

        rest: Iterator[Any] = iter(items)
        if skip and self.reads_text:  # Only the segmenter can tell where sentence `skip` ends.
            rest = run(segment_block, rest)
        for sentence in islice(rest, skip):
            limits.screen(sentence)
        dropped_graphs = _DroppedGraphs()
        if "edges" in self.columns and not options.keep_existing:
            rest = _warn_of_empty_nodes(rest)
        elif "head" in self.columns and not options.keep_existing:
            rest = map(dropped_graphs.counting, rest)
        annotated = run(annotate_block, rest)
        # Sentences that were too long are counted here, where all the workers' results meet.
        yield from map(limits.screen, annotated) if options.on_error == "pass" else annotated
        limits.report()
        dropped_graphs.report()


def segment_block(annotator: Annotator, options: Options, block: list[Item]) -> list[Sentence]:
    """Replace each paragraph of a block by its sentences."""
    paragraphs = [item for item in block if isinstance(item, Paragraph)]
    segmented = iter(annotator.segment(paragraphs, options) if paragraphs else ())
    sentences: list[Sentence] = []
    for item in block:
        if isinstance(item, Paragraph):
            sentences += place_sentences(next(segmented), item)
        else:
            sentences.append(item)
    return sentences


@rare_collections()
def annotate_block(annotator: Annotator, options: Options, block: list[Item]) -> list[Sentence]:
    """Segment and annotate a block. With both in one step, a worker is sent each word only once."""
    sentences = segment_block(annotator, options, block)
    if options.on_error == "stop":  # Refuse a long sentence before the block's work is done.
        limits = options.limits()
        for sentence in sentences:
            limits.screen(sentence)
    for token in chain.from_iterable(sentences):
        token.probabilities = {} if options.probabilities else None
    earlier = [len(_parsing_steps(sentence)) for sentence in sentences]
    # One paragraph can be much larger than a block.
    for part in split_into_blocks(sentences, 2 * options.block_words):
        annotator.complete(part, options)
    for sentence, count in zip(sentences, earlier, strict=True):
        if new := _parsing_steps(sentence)[count:]:
            drop_outdated_columns(sentence, had_tree=new[0].replaced_answers)
    return sentences


def _parsing_steps(sentence: Sentence) -> list[PredictionStep]:
    return [step for step in sentence.steps if "head" in step.predicted]


def keep_span_labels(items: Iterable[Item], predicted: set[str]) -> Iterator[Item]:
    """Move the span labels of a two-column file out of XPOS, where a tagger would replace them."""
    for item in items:
        yield with_span_labels_kept(item, predicted) if isinstance(item, Sentence) else item


def number_items(items: Iterable[Item]) -> Iterator[Item]:
    """Yield numbered copies of the items.

    Numbering comes before sharding, so that a sentence's id does not depend on the shards.
    """
    for number, item in enumerate(items, start=1):
        if isinstance(item, Paragraph):
            yield replace(item, number=number)
        else:
            copy = item.copy()
            copy.number = (number,)
            yield copy


def _warn_of_empty_nodes(items: Iterable[Item]) -> Iterator[Item]:
    """Yield the items, and warn once if a predicted graph will drop their empty nodes."""
    warned = False
    for item in items:
        rows = item.extra_rows if isinstance(item, Sentence) else ()
        if not warned and any(row.is_empty_node for row in rows):
            log.warning("empty nodes are dropped: the predicted graph replaces their edges")
            warned = True
        yield item


class _DroppedGraphs:
    """Counts the enhanced graphs of the input that go with the trees which a parser replaces."""

    def __init__(self) -> None:
        self._count = 0

    def counting(self, item: Item) -> Item:
        if isinstance(item, Sentence) and not item.steps:
            self._count += any(token.edges and token.head is not None for token in item)
        return item

    def report(self) -> None:
        if self._count:
            log.info("dropped the DEPS of %d sentences, since their trees are new", self._count)
