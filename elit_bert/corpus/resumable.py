"""Write a long job's output so that the job, if it is started again, goes on where it stopped."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from elit_bert.corpus.provenance import Steps, note_comment, parse_note, write_note_beside
from elit_bert.corpus.rendering import render_corpus
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.writing import FileNote, choose_format, encode, write_corpus, write_texts
from elit_bert.storage.locks import Unfinished, unfinished

log = logging.getLogger(__name__)

NOTE_SECONDS = 1.0  # between two records of the progress


class _Progress(NamedTuple):
    """How much of a job's output is safely written: its sentences, and their size in bytes."""

    job: str
    format: str | None
    sentences: int = 0
    size: int = 0
    note: str = ""  # of the columns that were predicted, where the format has no room for it


class Output(NamedTuple):
    """An open output. Call `write` once, with all sentences after the first `written`."""

    written: int  # by an earlier run of the same job
    write: Callable[[Iterable[Sentence]], None]


@contextmanager
def open_output(
    path: str | Path,
    format: str | None,
    job: str | None = None,
    has_header: bool = True,
    validates: bool = True,
    fields: Sequence[str] | None = None,
) -> Iterator[Output]:
    """Open a file, or standard output (`-`), for sentences.

    Args:
        path: The output. A file appears under this name only when it is complete.
        format: Its format. None chooses by its name and by the first sentence.
        job: A digest of all that decides the sentences. An unfinished file of the same job is
            continued. With None, as for a pipe, nothing is kept from a run that stops.
        has_header: False for a shard after the first.
        validates: Whether a job warns of CoNLL-U that UD's validator would refuse.
        fields: The names of the sentences' metadata. A job that writes a word table needs them.
    """
    if job is None:
        yield Output(0, lambda sentences: write_corpus(sentences, path, format, has_header, fields))
        return
    with unfinished(Path(path), wait=False) as file:
        if earlier := _earlier_progress(file, job):
            log.info("resuming after sentence %d", earlier.sentences)
            file.output.truncate(earlier.size)
        else:
            file.start_afresh()
        start = earlier or _Progress(job, format)

        def write(sentences: Iterable[Sentence]) -> None:
            chosen, sentences = choose_format(sentences, path, start.format)
            render = partial(
                render_corpus, has_header=has_header, validates=validates, fields=fields or ()
            )
            steps = _append(sentences, file, start._replace(format=chosen), render)
            _finish(file, Path(path), chosen)
            write_note_beside(Path(path), steps)

        yield Output(start.sentences, write)


def _earlier_progress(file: Unfinished, job: str) -> _Progress | None:
    """Return what an earlier run of the same job recorded, if its file is intact."""
    with suppress(TypeError):
        progress = _Progress(*file.notes())
        if progress.job == job and progress.size <= file.size:
            return progress
    return None


def _append(
    sentences: Iterable[Sentence],
    file: Unfinished,
    start: _Progress,
    render: Callable[[Iterable[Sentence], str | None, int], Iterator[str]],
) -> Steps:
    """Write the sentences and record the progress. Return the steps for the file's note."""
    note = FileNote(parse_note(start.note))
    count, noted_at = start.sentences, time.monotonic()

    def counted() -> Iterator[Sentence]:
        nonlocal count
        for sentence in note.collecting(sentences, start.format):
            count += 1
            yield sentence

    for text in render(counted(), start.format, start.sentences):
        file.output.write(encode(text))
        if time.monotonic() - noted_at >= NOTE_SECONDS:
            comment = note_comment(note.steps) if note.steps else ""
            file.note(_Progress(start.job, start.format, count, file.size, comment))
            noted_at = time.monotonic()
    file.output.flush()
    return note.steps


def _finish(file: Unfinished, path: Path, format: str | None) -> None:
    """Give the complete file its name. It becomes gzip or Parquet only now: those cannot be cut."""
    if not (path.name.endswith(".gz") or format == "parquet"):
        file.finish()
        return
    with file.path.open(encoding="utf-8", newline="\n") as lines:
        write_texts(lines, path, format)
    file.start_afresh()
