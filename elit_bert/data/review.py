"""The command `review`: which sentences to annotate next, and which cells to check again."""

import heapq
import logging
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean
from typing import TYPE_CHECKING, Any, NamedTuple

from elit_bert import api
from elit_bert.console import visible
from elit_bert.corpus.folders import PathLike, Source, source_paths
from elit_bert.corpus.limits import Limits, word_limit
from elit_bert.corpus.output_files import guarded
from elit_bert.corpus.reading import Reader
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import Token
from elit_bert.corpus.writing import check_output, write_corpus
from elit_bert.errors import InputError
from elit_bert.inference.runtimes import require_mxnet
from elit_bert.parallel.threads import set_threads
from elit_bert.storage.files import cache_folder, digest

if TYPE_CHECKING:
    from elit_bert.api.prediction import Models
    from elit_bert.data.disagreement import Disagreement

log = logging.getLogger(__name__)

TOP, FOLDS = 60, 5
_CONTEXT_WORDS, _SHOWN_WORDS = 4, 12


class UnsureSentence(NamedTuple):
    """A sentence, with how sure a model is of its own annotation.

    Attributes:
        line: Its first line in the input.
        probability: The mean over its words of the probability that head and label are both
            right, which estimates LAS. Without trees, that all the predicted cells are right.
        sentence: The sentence as the model annotates it.
    """

    line: int
    probability: float
    sentence: Sentence


class SuspectCell(NamedTuple):
    """An annotated cell for which a model proposes another value.

    Attributes:
        line: The word's line in the file.
        word: The word's number in its sentence, counted from 1.
        form: The word.
        column: `lemma`, `upos`, `xpos`, `feats`, `head` or `deprel`.
        found: The value in the file.
        proposed: The model's value.
        probability: The probability that the file is wrong and the model right, if one cell in
            fifty is wrong.
        context: The word in brackets, among its neighbours.
        sentence: The sentence as it is in the file.
    """

    line: int
    word: int
    form: str
    column: str
    found: str
    proposed: str
    probability: float
    context: str
    sentence: Sentence


def review_sentences(
    source: Source,
    models: "Models",
    *,
    top: int | None = None,
    output: PathLike | None = None,
    force: bool = False,
    **options: Any,
) -> list[UnsureSentence]:
    """Rank sentences by how unsure a model is of them. The first teach it most, once corrected.

    Args:
        source: What to annotate, as for `predict`.
        models: The models to run, as for `predict`.
        top: How many sentences to return and to write. By default all are returned, and 60 written.
        output: A file for the first sentences, as the model annotates them: a draft to correct.
        force: Allow `output` to replace a file, which may hold corrections.
        **options: The keyword arguments of `predict`, such as `keep_existing` and `lines`.

    Returns:
        The sentences, the least sure first. Those in which nothing was predicted are left out.
    """
    _check_top(top)
    if output is not None:
        check_output(output, None)
        source = guarded(source, output, force)
        if not force and os.path.isfile(output) and os.path.getsize(output):
            raise InputError(
                f"{output} exists, and may hold your corrections; choose another name, or pass "
                "--force to replace it"
            )
    options["probabilities"] = True
    rated = _rated(api.predict(source, models, **options))

    def sureness(each: UnsureSentence) -> float:
        return each.probability

    ranked = heapq.nsmallest(top, rated, sureness) if top else sorted(rated, key=sureness)
    if not ranked:
        raise InputError(
            "there is nothing to rank: the input has no words, all its cells are given, or the "
            "model gives no probabilities of tags or trees"
        )
    if output is not None:
        draft = [each.sentence.copy() for each in ranked[: top or TOP]]
        write_corpus([sentence.clear(["probabilities"]) for sentence in draft], output)
        log.info("wrote the %d least sure sentences to %s", len(draft), output)
    return ranked


def _rated(sentences: Iterator[Sentence]) -> Iterator[UnsureSentence]:
    for sentence in sentences:
        by_word = list(map(_plain_probabilities, sentence))
        columns = {column for probabilities in by_word for column in probabilities}
        if columns := columns & {"head", "deprel"} or columns:
            sureness = mean(math.prod(each.get(c, 1) for c in sorted(columns)) for each in by_word)
            yield UnsureSentence(sentence.line, round(sureness, 4), sentence)


def _plain_probabilities(token: Token) -> dict[str, float]:
    """Return a word's probabilities, without those of a graph's edges."""
    return {
        k: value for k, value in (token.probabilities or {}).items() if isinstance(value, float)
    }


def review_cells(
    source: Source,
    *,
    top: int | None = None,
    folds: int = FOLDS,
    train: Source | None = None,
    out: PathLike | None = None,
    **options: Any,
) -> list[SuspectCell]:
    """Rank the cells of a treebank by how likely they are errors.

    Each fold is judged by a `joint` model that learned from the others. Sentences with invalid
    trees are judged too, but are not learned from. If it is interrupted, the same call resumes.

    Args:
        source: The treebank: a file, or an iterable of files and `Sentence`s.
        top: How many cells to return. By default, all that are found.
        folds: The number of folds, and so of models to train.
        train: More sentences that every model learns from. They are not reviewed.
        out: The folder for the models, which replace those of an earlier review. By default it is
            in the cache.
        **options: The keyword arguments of `train`, such as `bert`, `settings` and `dev`.

    Returns:
        The cells, the likeliest error first.
    """
    _check_top(top)
    require_mxnet("reviewing without --model")
    set_threads(options.get("threads"))
    from elit_bert.data.disagreement import find_disagreements
    from elit_bert.data.jackknife import split_into_folds

    reader = Reader(options.get("format"), options.get("encoding"))
    limits = Limits(word_limit(options.get("max_words"), is_quadratic=True))
    read = (sentence for sentence in reader.read(source) if sentence.tokens)
    sentences = limits.select(read, options.pop("skip_invalid", False))
    more = list(reader.read(train or ()))
    paths = [str(path.resolve()) for path in source_paths(source)]
    folder = cache_folder("reviews", digest(paths)) if out is None else Path(out)
    found: list[Disagreement] = []
    for number, fold in enumerate(split_into_folds(sentences, folds), start=1):
        log.info("fold %d of %d", number, folds)
        taught = fold._replace(train=[*fold.train, *more]).without_copies().train
        model = _train_fold(taught, folder / f"fold{number}", options)
        found += find_disagreements(model, taught, fold.held_out)
    return list(map(_describe, sorted(found, key=lambda each: -each.probability)[:top]))


def _train_fold(sentences: list[Sentence], folder: Path, options: dict[str, Any]) -> Any:
    """Train a fold's model, unless the folder holds it. One of an earlier review is replaced."""
    from elit_bert.training.run_folder import OtherRunError

    options = options | {"skip_invalid": True}
    try:
        return api.train("joint", sentences, folder, **options)
    except OtherRunError:
        options["force"] = True
        return api.train("joint", sentences, folder, **options)


def _describe(disagreement: "Disagreement") -> SuspectCell:
    from elit_bert.data.check import line_of_word

    sentence, word, column, proposed, probability = disagreement
    forms = sentence.forms
    before, after = forms[:word][-_CONTEXT_WORDS:], forms[word + 1 :][:_CONTEXT_WORDS]
    return SuspectCell(
        *(line_of_word(sentence, word), word + 1, forms[word], column),
        *(str(getattr(sentence[word], column)), proposed, round(probability, 4)),
        " ".join([*before, f"[{forms[word]}]", *after]),
        sentence,
    )


def _check_top(top: int | None) -> None:
    if top is not None and top < 1:
        raise InputError(f"--top must be at least 1, not {top}")


def as_record(finding: UnsureSentence | SuspectCell) -> dict[str, Any]:
    """Return a finding as `--json` prints it.

    Args:
        finding: A sentence or a cell.
    """
    record = finding._asdict()
    sentence = record.pop("sentence")
    about = {"file": sentence.source, "sent_id": sentence.comment("sent_id"), "text": sentence.text}
    return record | about


def as_table(findings: Sequence[UnsureSentence] | Sequence[SuspectCell]) -> str:
    """Lay findings out as a table for the terminal.

    Args:
        findings: Sentences or cells; at least one.
    """
    rows = list(map(_row, findings))
    cells = [list(rows[0]), *([visible(text) for text in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _row(finding: UnsureSentence | SuspectCell) -> dict[str, str]:
    row = {"line": str(finding.line), "probability": f"{finding.probability:.2f}"}
    forms = finding.sentence.forms
    if isinstance(finding, UnsureSentence):
        opening = " ".join(forms[:_SHOWN_WORDS]) + " ..." * (len(forms) > _SHOWN_WORDS)
        return row | {"words": str(len(forms)), "sentence": opening}
    found, proposed = finding.found, finding.proposed
    if finding.column == "head":
        found, proposed = (f"{n} {['(root)', *forms][int(n)]}" for n in (found, proposed))
    elif finding.column == "feats":  # Only the features that differ are of interest.
        old, new = set(found.split("|")), set(proposed.split("|"))
        found, proposed = ("|".join(sorted(each)) or "_" for each in (old - new, new - old))
    values = {"column": finding.column, "found": found, "proposed": proposed}
    return row | values | {"context": finding.context}
