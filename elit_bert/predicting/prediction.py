"""A pipeline at work on files."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from elit_bert.corpus.limits import Limits
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.sources import Source, SourceReader, source_paths
from elit_bert.errors import InputError
from elit_bert.models.options import Options
from elit_bert.models.pipeline import Pipeline
from elit_bert.models.streaming import Item, number_paragraphs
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


@dataclass
class Prediction:
    source: Source
    pipeline: Pipeline
    options: Options
    limits: Limits
    shard: Shard | None
    workers: Workers
    int8: bool
    format: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        tasks = {model.task for model in self.pipeline.models}
        if self.options.beam and "transition" not in tasks:
            log.warning("--beam has no effect: only a transition parser has one")
        if self.options.probabilities and "transition" in tasks:
            log.warning("a transition parser gives no probabilities")

    def sentences(self) -> Iterator[Sentence]:
        with self.on_workers():
            yield from self.run(self.source, self.shard)

    @contextmanager
    def on_workers(self) -> Iterator[None]:
        """Within it, `run` uses the Dask workers, if any are named."""
        scheduler, number, runtime, device, threads = self.workers
        with open_cluster(scheduler, number, threads) as cluster:
            if cluster:
                self.pipeline = RemotePipeline(self.pipeline.models, cluster, runtime, device)
            yield

    def run(self, source: Source, shard: Shard | None, skip: int = 0) -> Iterator[Sentence]:
        """A shard is one stretch of the input, so the shards' outputs join into the whole."""
        items = self._read(source)
        if shard:
            if not (files := source_paths(source)) or not all(map(Path.is_file, files)):
                raise InputError("--shard reads its input twice, so that must be files")
            items = islice(items, *shard.bounds(sum(1 for _ in self._read(source))))
        found = self.pipeline.run(items, self.options, self.limits, skip)
        return self.pipeline.in_fitting_format(found)

    def _read(self, source: Source) -> Iterator[Item]:
        assume = self.pipeline.models[-1].description.corpus_format
        reader = SourceReader(self.format, self.encoding, assume, self.limits.on_error == "stop")
        read = reader.read_with_text if self.pipeline.reads_text else reader.read
        return number_paragraphs(read(source))
