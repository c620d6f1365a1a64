"""A pipeline at work on files."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from elit_bert.corpus.fitting import with_room_for
from elit_bert.corpus.limits import Limits
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.sources import Source, source_paths
from elit_bert.corpus.text_input import TextInput
from elit_bert.errors import InputError
from elit_bert.models.options import Options
from elit_bert.models.pipeline import Pipeline
from elit_bert.models.streaming import Item, keep_span_labels, number_items
from elit_bert.parallel.cluster import open_cluster
from elit_bert.parallel.shards import Shard
from elit_bert.predicting.remote import RemotePipeline

log = logging.getLogger(__name__)


class Workers(NamedTuple):
    """Where the chunks go. With neither a scheduler nor a count, they stay in this process."""

    scheduler: str | None
    number: int | None
    runtime: str
    device: str
    threads: int | None


class Stretch(NamedTuple):
    """A shard's items of the input. The shards' outputs join into that of the whole."""

    start: int = 0
    stop: int | None = None
    has_header: bool = True
    first: Sentence | None = None  # of the whole input, whose format the whole output has


@dataclass
class Prediction:
    source: Source
    pipeline: Pipeline
    options: Options
    limits: Limits
    shard: Shard | None
    workers: Workers
    int8: bool
    input: TextInput

    def __post_init__(self) -> None:
        tasks = {model.task for model in self.pipeline.models}
        if self.options.beam and "transition" not in tasks:
            log.warning("--beam has no effect: only a transition parser has one")
        if self.options.probabilities and "transition" in tasks:
            log.warning("a transition parser gives no probabilities")

    def sentences(self) -> Iterator[Sentence]:
        with self.on_workers():
            yield from self.run(self.source, self.stretch(self.source, self.shard))

    @contextmanager
    def on_workers(self) -> Iterator[None]:
        """Within it, `run` uses the Dask workers, if any are named."""
        scheduler, number, runtime, device, threads = self.workers
        with open_cluster(scheduler, number, threads) as cluster:
            if cluster:
                self.pipeline = RemotePipeline(self.pipeline.models, cluster, runtime, device)
            yield

    def stretch(self, source: Source, shard: Shard | None) -> Stretch:
        if shard is None:
            return Stretch()
        if not (files := source_paths(source)) or not all(map(Path.is_file, files)):
            raise InputError("--shard reads its input twice, so that must be files")
        items = self._read(source)
        if (first := next(items, None)) is None:
            return Stretch(has_header=shard.number == 1)
        start, stop = shard.bounds(1 + sum(1 for _ in items))
        if not isinstance(first, Sentence):
            first = Sentence([])  # Raw text becomes CoNLL-U.
        (first,) = with_room_for([first], set(self.pipeline.columns), "conllu")
        return Stretch(start, stop, start == 0 < stop, first)

    def run(
        self, source: Source, stretch: Stretch, asked: str | None = None, skip: int = 0
    ) -> Iterator[Sentence]:
        """`asked` is the output's format, if the user has chosen one."""
        items = islice(self._read(source), stretch.start, stretch.stop)
        found = self.pipeline.run(items, self.options, self.limits, skip)
        return with_room_for(found, set(self.pipeline.columns), asked)

    def _read(self, source: Source) -> Iterator[Item]:
        assume = self.pipeline.models[-1].description.corpus_format
        items = self.input.read(source, self.pipeline.reads_text, assume)
        return number_items(keep_span_labels(items, set(self.pipeline.columns)))
