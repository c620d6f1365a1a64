"""Run a pipeline over files or sentences: read, annotate, write.

`Predictor._write` shows the three steps. Around them, this module adds what long jobs need:
shards, resuming, and sending the blocks to forks or Dask workers.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain, islice
from multiprocessing.reduction import ForkingPickler
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

from elit_bert.console import progress_bar
from elit_bert.corpus.folders import InputFile, PathLike, Source, output_names, source_paths
from elit_bert.corpus.formats.table import format_named_by, is_word_table
from elit_bert.corpus.lines import STANDARD_STREAM
from elit_bert.corpus.output_files import guarded, is_same_file
from elit_bert.corpus.provenance import clear_copied_columns, filled_columns, list_columns
from elit_bert.corpus.reading import Item
from elit_bert.corpus.resumable import open_output
from elit_bert.corpus.sentence import Sentence, reduce_to_values
from elit_bert.corpus.writing import (
    fitting_format,
    needs_note_beside,
    output_format,
    widen_output_format,
)
from elit_bert.embeddings.batching import finer_at_the_end
from elit_bert.embeddings.bert.hub import SPECIAL_TOKENS_FILE, tokenizer_files, weight_files
from elit_bert.errors import InputError
from elit_bert.inference.runtimes import open_runtime, worker_device
from elit_bert.models.annotator import (
    Annotator,
    BlockStep,
    MapBlocks,
    Options,
    keep_span_labels,
    number_items,
)
from elit_bert.models.folder import DESCRIPTION_FILE, PIPELINE_FILE, RECORD_FILES, WEIGHTS_FILE
from elit_bert.models.model import MODEL_FILES, Model, Origin, Pipeline
from elit_bert.models.runtime import Runtime
from elit_bert.models.sources import TRANSFORMER_FILES
from elit_bert.parallel.processes import Shard
from elit_bert.parallel.threads import thread_count
from elit_bert.parallel.workers import Cluster, may_fork, open_cluster, open_forks
from elit_bert.storage.files import digest, file_digest, write_text
from elit_bert.version import __version__

log = logging.getLogger(__name__)

# A small model spends up to half of its time in Python, which only processes can run in parallel.
# A large one does well on threads, and a copy in each fork would take much memory.
_MOST_MODEL_BYTES_FOR_FORKS = 128_000_000
_LEAST_INPUT_BYTES_FOR_FORKS = 50_000  # about one block of raw text

ForkingPickler.register(Sentence, reduce_to_values)  # Plain tuples are faster to send to a fork.
_INHERITED = WeakValueDictionary[Origin, Model]()  # Forks find these, and need not load them again.


class _ShardRange(NamedTuple):
    """The items of the input that one shard annotates. By default, all of them."""

    start: int = 0
    stop: int | None = None
    has_header: bool = True  # Only one shard writes it, so that their outputs can be joined.
    first: Sentence | None = None  # of the whole input; it decides every shard's format


class Predictor:
    """A pipeline with the user's options, ready to annotate a source."""

    def __init__(self, pipeline: Pipeline, options: Options) -> None:
        self._pipeline, self._options = pipeline, options
        self._columns = set(pipeline.columns)
        self._map_blocks: MapBlocks | None = None  # set while there are workers
        tasks = {model.task for model in pipeline.models}
        if options.beam and "transition" not in tasks:
            log.warning("--beam has no effect: only a transition parser has one")
        if options.probabilities and "transition" in tasks:
            log.warning("a transition parser gives no probabilities")

    def stream(self, source: Source) -> Iterator[Sentence]:
        """Yield the annotated sentences. It never forks, since a caller may drop the stream."""
        source = self._listed(source) if source_paths(source) else source
        with self._workers(use_forks=False):
            part = self._shard_range(source, self._options.parsed_shard())
            yield from self._annotate(*self._read(source, part))

    def write_file(self, source: Source, output: PathLike, to: str | None, force: bool) -> None:
        """Write the annotated sentences to one file, or to standard output."""
        if source_paths(source):
            source = guarded(self._listed(source), output, force)
        with self._workers(self._is_faster_on_forks(source)):
            shard, job = self._options.parsed_shard(), None
            if _can_resume(source, output):
                job = self._job_digest(self._listed(source), to, shard)
            self._write(source, output, to, shard, job)

    def write_folder(self, source: Source, folder: Path, to: str, force: bool) -> None:
        """Write one file for each input file, and skip those that are finished.

        Beside each output, a hidden note holds the digest of the job that made it.
        """
        if not (given := source_paths(source)):
            raise InputError("out_dir takes a folder or a list of files")
        files = list({file.path: file for file in self._listed(source, folder)}.values())
        suffix = f".{to.replace('/', '_')}{'' if to == 'parquet' else '.gz'}"
        named = list(zip(files, output_names(files, given, suffix), strict=True))
        if shard := self._options.parsed_shard():
            named = list(shard.round_robin(sorted(named, key=lambda pair: Path(pair[0]))))
        with self._workers(self._is_faster_on_forks(files)):
            for file, name in named:
                output, job = folder / name, self._job_digest([file], to, None)
                note = output.with_name(f".{output.name}.job")
                if output.exists() and note.exists() and note.read_bytes() == job.encode():
                    log.info("%s: finished earlier, skipped", output)
                    continue
                if output.exists() and not force:
                    guarded(files, output, force)
                    raise InputError(
                        f"{output} was made from another input, model or setting; "
                        "--force replaces it"
                    )
                # If the job is killed, no output may have a wrong note or none. So a new note is
                # written first, and a changed one last.
                if is_new := not output.exists():
                    write_text(note, job)
                self._write([file], output, to, None, job)
                if not is_new:
                    write_text(note, job)

    def _listed(self, source: Source, skipped: Path | None = None) -> list[InputFile]:
        """List the files of a source that consists of files and folders."""
        entries = self._options.reader().list_input(source, self._pipeline.reads_text, skipped)
        return [entry for entry in entries if isinstance(entry, InputFile)]

    def model_files(self) -> list[Path]:
        """List the files that the models depend on, which an output must not replace or create."""
        files = []
        for model in self._pipeline.models:
            files += [model.folder / name for name in (*MODEL_FILES, *RECORD_FILES, PIPELINE_FILE)]
            if (listing := model.folder.parent / PIPELINE_FILE).exists():
                files += [listing, listing.with_name(DESCRIPTION_FILE)]
            if bert := model.sources.bert:
                files += [bert.folder / name for name in (*TRANSFORMER_FILES, SPECIAL_TOKENS_FILE)]
                files += [*weight_files(bert.folder), *tokenizer_files(bert.folder)]
        return files

    def _write(
        self, source: Source, output: PathLike, to: str | None, shard: Shard | None, job: str | None
    ) -> None:
        """Read, annotate and write. With the digest `job`, go on where that job was stopped."""
        part = self._shard_range(source, shard)
        format = to or (None if part.first is None else output_format(output, part.first))
        asked = to or format_named_by(output)
        fields = self._metadata_fields(source) if is_word_table(asked) else None
        has_header = part.has_header or asked == "parquet"  # Such files are not joined end to end.
        with open_output(output, format, job, has_header, fields=fields) as out:
            sentences = self._annotate(*self._read(source, part), asked, skip=out.written)
            out.write(_prepare_for_output(sentences, source, output, to))

    def _metadata_fields(self, source: Source) -> list[str] | None:
        """Read the input ahead for the names of its metadata. Return None if it is not files."""
        if not _are_files(source):
            return None
        files = [file for file in self._listed(source) if file.format != "raw"]
        with _without_readers_warnings():
            return list({name: 0 for item in self._read_all(files) for name in item.metadata})

    def _read(self, source: Source, part: _ShardRange) -> tuple[Annotator, Iterator[Item]]:
        """Return the pipeline for the input's language, and one shard's part of the input."""
        pipeline, items = self._pipeline.for_input(self._read_all(source))
        return pipeline, islice(items, part.start, part.stop)

    def _read_all(self, source: Source) -> Iterator[Item]:
        reader = self._options.reader(assume=self._pipeline.models[-1].description.corpus_format)
        items = reader.read_items(source, self._pipeline.reads_text)
        return number_items(keep_span_labels(items, self._columns))

    def _annotate(
        self,
        pipeline: Annotator,
        items: Iterable[Item],
        asked_format: str | None = None,
        skip: int = 0,
    ) -> Iterator[Sentence]:
        """Yield the annotated sentences, each in a format that can hold the predicted columns."""
        sentences = pipeline.annotate_stream(items, self._options, skip, self._map_blocks)
        return widen_output_format(sentences, set(pipeline.columns), asked_format)

    def _shard_range(self, source: Source, shard: Shard | None) -> _ShardRange:
        """Count the input's items, to find those of one shard."""
        if shard is None:
            return _ShardRange()
        if not _are_files(source):
            raise InputError("--shard reads its input twice, so that must be files")
        items = self._read_all(source)
        with _without_readers_warnings():
            if (first := next(items, None)) is None:
                return _ShardRange(has_header=shard.number == 1)
            start, stop = shard.bounds(1 + sum(1 for _ in items))
        if not isinstance(first, Sentence):
            first = Sentence([])  # Raw text becomes CoNLL-U.
        (first,) = widen_output_format([first], self._columns, "conllu")
        return _ShardRange(start, stop, start == 0 < stop, first)

    def _job_digest(self, files: Sequence[InputFile], to: str | None, shard: Shard | None) -> str:
        """Return a digest of everything that decides the output."""
        options, pipeline = self._options, self._pipeline
        choices = [
            *(options.beam, options.int8, options.keep_existing, options.probabilities),
            *(options.limits(pipeline.is_quadratic).max_words, to, *options.reader().options),
            [
                (file.name, file.id_prefix)
                for file in files
                if pipeline.reads_text or file.is_from_folder
            ],
        ]
        if dictionary := options.dictionary or pipeline.dictionary:
            choices.append(list(dictionary.terms))
        contents = [*(file_digest(Path(file)) for file in files), *pipeline.file_digests()]
        return digest([__version__, choices, shard, *contents])

    @contextmanager
    def _workers(self, use_forks: bool) -> Iterator[None]:
        """Within this context, blocks go to forks, or to the Dask workers if any are named."""
        options = self._options
        if use_forks:
            _INHERITED.update({model.origin: model for model in self._pipeline.models})
            with open_forks(thread_count()) as forks:
                self._map_blocks = partial(_map_on_forks, forks)
                yield
        else:
            with open_cluster(options.scheduler, options.workers, options.threads) as cluster:
                if cluster:
                    self._map_blocks = partial(_map_on_workers, cluster)
                yield

    def _is_faster_on_forks(self, source: Source) -> bool:
        return (
            (self._options.scheduler, self._options.workers) == (None, None)
            and thread_count() > 1
            and may_fork()
            and _total_bytes(source_paths(source)) >= _LEAST_INPUT_BYTES_FOR_FORKS
            and suits_processes(self._pipeline)
        )


def _are_files(source: Source) -> bool:
    """Say whether the input can be read twice: it is regular files, and not pipes or objects."""
    files = source_paths(source)
    return bool(files) and Path(STANDARD_STREAM) not in files and all(map(Path.is_file, files))


def _can_resume(source: Source, output: PathLike) -> bool:
    """Say whether the inputs and the output are all regular files, and not pipes or devices."""
    is_stream = output == STANDARD_STREAM or (Path(output).exists() and not Path(output).is_file())
    return _are_files(source) and not is_stream


@contextmanager
def _without_readers_warnings() -> Iterator[None]:
    """Keep the readers quiet while the input is read ahead, so that each warning comes once."""
    readers = logging.getLogger("elit_bert.corpus")
    level = readers.level
    readers.setLevel(logging.ERROR)
    try:
        yield
    finally:
        readers.setLevel(level)


def _prepare_for_output(
    sentences: Iterable[Sentence], source: Source, output: PathLike, to: str | None
) -> Iterator[Sentence]:
    """Show progress, and empty a test file's gold columns if the format cannot mark them as copied.

    They stay if the output replaces the input, since it is then their only copy.
    """
    replaces_input = any(is_same_file(file, output) for file in source_paths(source))
    format, reported = to, False
    with progress_bar("predicting", unit=" words") as bar:
        for sentence in sentences:
            bar.update(len(sentence))
            format = format or fitting_format(output, sentence)
            if needs_note_beside(format) and not replaces_input:
                before = filled_columns(sentence)
                cleared = before - filled_columns(clear_copied_columns(sentence))
                if cleared and not reported:
                    log.info(
                        "these columns were not predicted and are left empty, since %s cannot "
                        "mark them as copied: %s; --to conllu keeps them",
                        *(format, list_columns(cleared)),
                    )
                    reported = True
            yield sentence


def suits_processes(pipeline: Pipeline) -> bool:
    """Say whether a `pipeline` is faster on a process for each CPU than on threads."""
    models = pipeline.models
    return (
        all(model.runtime.device_type == "cpu" for model in models)
        and all(model.origin.is_unchanged() for model in models)  # A process loads them again.
        and sum(map(_model_bytes, models)) <= _MOST_MODEL_BYTES_FOR_FORKS
    )


def _model_bytes(model: Model) -> int:
    bert = model.sources.bert
    return _total_bytes([model.folder / WEIGHTS_FILE, *(weight_files(bert.folder) if bert else ())])


def _total_bytes(files: Iterable[Path]) -> int:
    return sum(file.stat().st_size for file in files if file.is_file())


def _map_on_workers(
    cluster: Cluster,
    pipeline: Pipeline,
    step: BlockStep,
    options: Options,
    blocks: Iterable[list[Item]],
) -> Iterator[list[Sentence]]:
    """Run a step on each block in other processes, which load the models from their folders."""
    origins = [model.origin for model in pipeline.models]
    return cluster.map(f"{__name__}:_run_on_worker", blocks, origins, step, options)


def _map_on_forks(
    forks: Cluster,
    pipeline: Pipeline,
    step: BlockStep,
    options: Options,
    blocks: Iterable[list[Item]],
) -> Iterator[list[Sentence]]:
    """Run a step on each block in forks. A single block stays here, where it has all threads."""
    blocks = iter(blocks)
    first = list(islice(blocks, 2))
    if len(first) < 2:
        return (step(pipeline, options, block) for block in first)
    balanced = finer_at_the_end(chain(first, blocks), forks.size)
    on_cpu = replace(options, runtime="onnx", device="cpu")
    return _map_on_workers(forks, pipeline, step, on_cpu, balanced)


def _run_on_worker(
    origins: Sequence[Origin], step: BlockStep, options: Options, block: list[Item]
) -> list[Sentence]:
    models = [
        _INHERITED.get(each) or each.open(_worker_runtime(each, options.runtime, options.device))
        for each in origins
    ]
    return step(Pipeline(models), options, block)


@lru_cache
def _worker_runtime(origin: Origin, name: str, device: str) -> Runtime:
    """Choose a worker's own runtime, once: it may have a GPU that the caller lacks."""
    return open_runtime(name, origin.folder, worker_device(device))
