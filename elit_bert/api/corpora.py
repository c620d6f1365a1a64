"""The public functions that read, write, score and draw corpora. They need no model."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import tee

from elit_bert.corpus.folders import PathLike, Source, with_folders_listed
from elit_bert.corpus.output_files import guarded
from elit_bert.corpus.reading import Reader
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.writing import write_corpus
from elit_bert.scoring.evaluation import score_files
from elit_bert.scoring.scorers import paired
from elit_bert.visualize.layout import picture_of
from elit_bert.visualize.show import (
    Numbers,
    at_numbers,
    choose_sentences,
    parse_rows,
    write_pictures,
)


def read(
    source: Source, *, format: str | None = None, encoding: str | None = None
) -> Iterator[Sentence]:
    """Read a corpus, one sentence at a time.

    Args:
        source: A file (`"-"` is standard input), a folder such as `predict_to` fills, or an
            iterable of files, `Sentence`s and lists of words.
        format: The files' format, such as `"conllu"`. By default it is detected from the content.
        encoding: The files' text encoding. By default, UTF-8.

    Yields:
        The sentences, in order.
    """
    return Reader(format, encoding).read(with_folders_listed(source))


def write(sentences: Iterable[Sentence], output: PathLike, *, format: str | None = None) -> None:
    """Write sentences to a file. An existing file is replaced only when the new one is complete.

    Args:
        sentences: The sentences to write.
        output: The file, or `"-"` for standard output. A name that ends in `.gz` is compressed.
        format: The output's format. By default it follows the file's extension, or else is the
            format that the sentences were read from.
    """
    write_corpus(sentences, output, format)


def convert(
    source: Source,
    output: PathLike,
    *,
    to: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    force: bool = False,
) -> None:
    """Rewrite a corpus in another format, and warn if that cannot hold all of the annotation.

    Args:
        source: A file or a folder, or an iterable of files, `Sentence`s and lists of words.
        output: The file to write, or `"-"` for standard output.
        to: The output's format. By default it follows the file's extension, or else the input.
        format: The input's format. By default it is detected from the content.
        encoding: The input's text encoding. By default, UTF-8.
        force: Allow the output to replace an input file.
    """
    source = guarded(with_folders_listed(source), output, force)
    write(read(source, format=format, encoding=encoding), output, format=to)


def evaluate(
    gold: Source,
    system: Source,
    *,
    scorer: str | None = None,
    train: Source | None = None,
    by: str | None = None,
    against: Source | None = None,
    format: str | None = None,
    encoding: str | None = None,
) -> dict[str, float]:
    """Score a system's output against gold annotation, as the official scorers do.

    A column that `predict` only copied from its input gets no score.

    Args:
        gold: The gold sentences: a file, or an iterable of files and `Sentence`s.
        system: The predicted sentences, in the same order. With the scorer `"ud"` their words may
            differ from the gold ones, and are then aligned by their text.
        scorer: `"ud"`, `"conllx"`, `"ptb"`, `"conll09"`, `"sdp"`, `"semeval16"` or
            `"semeval16-edges"`. By default, the official one for the gold file's format.
        train: The training data. It adds the tagging accuracy on out-of-vocabulary words.
        by: Add a breakdown by arc `"label"`, sentence `"length"` or arc `"distance"`.
        against: A second system's output. It adds a significance test of the difference.
        format: The files' format. By default it is detected from the content.
        encoding: The files' text encoding. By default, UTF-8.

    Returns:
        Unrounded percentages by metric, such as `"upos"` and `"las"`. A breakdown's keys have the
        form `"table:row:column"`, such as `"label:nsubj:f"`.
    """
    known_words = None
    if train is not None:
        training = read(train, format=format, encoding=encoding)
        known_words = {token.form for sentence in training for token in sentence}
    reader = Reader(format, encoding, assume=scorer)
    expected, found = list(reader.read(gold)), list(reader.read(system))
    other = None if against is None else list(reader.read(against))
    return score_files(expected, found, scorer, known_words, by, other)


def show(
    source: Source,
    output: PathLike = "-",
    *,
    gold: Source | None = None,
    sentences: Numbers | None = None,
    sent_id: str | Sequence[str] | None = None,
    rows: str | Sequence[str] = "tags",
    to: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    force: bool = False,
) -> None:
    """Draw dependency trees and graphs.

    Args:
        source: A file or a folder, or an iterable of files and `Sentence`s.
        output: The file to write, or `"-"` for standard output.
        gold: The gold annotation of the same words. Tags and arcs that differ are marked.
        sentences: The sentences to draw, counted from 1: a number, a list such as `[3, 7]`, a text
            such as `"3,7,10-12"`, or a tuple of the first and the last, where None is the end.
        sent_id: The id of a sentence to draw, or a list of ids. Without this and `sentences`, all
            are drawn.
        rows: What stands under the words: some of `"id"`, `"lemma"`, `"upos"`, `"xpos"`, `"feats"`,
            `"ner"` and `"chunk"`, or `"none"`. `"tags"` is all tags and span labels in one row.
        to: `"text"`, `"svg"`, `"html"`, `"tex"`, `"pdf"` or `"png"`. By default it follows the
            file's extension, or is text.
        format: The input's format. By default it is detected from the content.
        encoding: The input's text encoding. By default, UTF-8.
        force: Allow the output to replace an input file.
    """
    reader, names = Reader(format, encoding), parse_rows(rows)
    source = guarded(with_folders_listed(source), output, force)
    chosen = choose_sentences(reader.read(source), sentences, sent_id)
    if gold is None:
        pictures = (picture_of(sentence, None, names) for _, sentence in chosen)
    else:
        chosen, again = tee(chosen)
        expected = at_numbers(reader.read(guarded(gold, output, force)), (n for n, _ in again))
        pairs = paired(expected, (sentence for _, sentence in chosen))
        pictures = (picture_of(found, wanted, names) for wanted, found in pairs)
    write_pictures(pictures, output, to, has_gold=gold is not None)
