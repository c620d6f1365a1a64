"""Share the models among requests.

A request is cut into blocks, and only a few of them wait at a time, so requests take turns. Blocks
of several requests that wait together are annotated as one. Short blocks go to a thread that takes
no others, so they never wait for a long request. The rest, and short ones while that thread is
busy, go to worker processes, or for a large model or a GPU to a second thread.
"""

import asyncio
import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import aclosing
from dataclasses import dataclass
from functools import cache
from itertools import chain, count
from typing import Any, NamedTuple, Protocol, Self, TypeVar

from elit_bert.corpus.provenance import drop_outdated_columns, filled_columns, with_step
from elit_bert.corpus.raw_text import Paragraph, place_sentences
from elit_bert.corpus.reading import Item
from elit_bert.corpus.sentence import PredictionStep, Sentence
from elit_bert.embeddings.batching import split_into_blocks
from elit_bert.inference.predict import suits_processes
from elit_bert.inference.runtimes import open_runtime
from elit_bert.models.annotator import Options, annotate_block, number_items
from elit_bert.models.model import Origin, Pipeline
from elit_bert.parallel.threads import release_memory

_SHORT_WORDS, _SHORT_BYTES = 200, 2000
_BLOCK_WORDS = 2000  # Larger blocks batch better, but others wait longer for them.
_WARM_PROCESSES = 2  # The others start when there is work for them.
_BATCHES_BETWEEN_RELEASES = 10
_batch_numbers = count(1)  # in this process

Result = list[Sentence] | Exception
Value = TypeVar("Value")


class Runner(Protocol):
    """Calls a function for a request, as `asyncio.to_thread` does."""

    async def __call__(self, work: Callable[..., Value], /, *arguments: Any) -> Value: ...


def runner_for(request_bytes: int) -> Runner:
    """Choose where to read and write a request. For a short one, a thread costs more than that."""

    async def at_once(work: Callable[..., Value], /, *arguments: Any) -> Value:
        return work(*arguments)

    return at_once if request_bytes <= _SHORT_BYTES else asyncio.to_thread


class Task(NamedTuple):
    """What to do with a block. Raw text in it is always segmented."""

    model: str
    columns: frozenset[str]  # to fill; the others keep what the input had
    probabilities: bool = False


class _Job(NamedTuple):
    task: Task
    block: list[Item]
    words: int
    result: asyncio.Future[list[Sentence]]


@dataclass(eq=False)
class _Worker:
    """A thread or a process, which takes one batch of jobs at a time."""

    executor: Executor
    is_busy: bool = False


class Workers:
    """The served pipelines by name, and the threads and processes that run them."""

    def __init__(
        self, pipelines: Mapping[str, Pipeline], threads: int, max_words: int | None
    ) -> None:
        self.pipelines, self.max_words = pipelines, max_words
        self._origins = {
            name: tuple(model.origin for model in pipeline.models)
            for name, pipeline in pipelines.items()
            if threads > 1 and suits_processes(pipeline)
        }
        self._for_short, self._for_long = (_Worker(ThreadPoolExecutor(1)) for _ in range(2))
        self._processes = [_Worker(_new_process()) for _ in range(threads if self._origins else 0)]
        self._waiting: list[_Job] = []
        self._running: set[asyncio.Task[None]] = set()

    def __enter__(self) -> Self:
        """Run each model once, since its first call is slow."""
        starts = [
            worker.executor.submit(_warm_up, _open, origins)
            for worker in self._processes[:_WARM_PROCESSES]
            for origins in list(self._origins.values())[:1]
        ]
        for name in self.pipelines:
            _warm_up(self.pipelines.__getitem__, name)
        for start in starts:
            start.result()
        return self

    def __exit__(self, *_: object) -> None:
        for worker in (self._for_short, self._for_long, *self._processes):
            worker.executor.shutdown()

    @property
    def is_busy(self) -> bool:
        """Whether any block is running or waiting."""
        return any(worker.is_busy for worker in (self._for_short, self._for_long, *self._processes))

    async def annotate(
        self, task: Task, items: Iterable[Item], run: Runner = asyncio.to_thread
    ) -> AsyncGenerator[list[Sentence], None]:
        """Do a `task` on `items`, and yield the sentences of each block. Closing this stops it.

        The items are read through `run`.
        """
        ahead = len(self._processes) + 1 if task.model in self._origins else 1
        results: deque[asyncio.Future[list[Sentence]]] = deque()
        try:
            async with aclosing(self._blocks(task, items, run)) as blocks:
                async for block in blocks:
                    results.append(self._submit(task, block))
                    if len(results) > ahead:
                        yield await results.popleft()
            while results:
                yield await results.popleft()
        finally:
            for result in results:
                if not result.cancel() and not result.cancelled():
                    result.exception()  # asyncio would log an error that nobody has looked at.

    async def _blocks(
        self, task: Task, items: Iterable[Item], run: Runner
    ) -> AsyncGenerator[list[Item], None]:
        """Read the blocks of a request. A huge paragraph is segmented, so that it can be cut."""
        blocks = split_into_blocks(number_items(items), _BLOCK_WORDS)
        while block := await run(next, blocks, None):
            words = sum(map(len, block))
            if isinstance(block[-1], Paragraph) and words > 2 * _BLOCK_WORDS:
                sentences = await self._submit(Task(task.model, frozenset()), block)
                for part in split_into_blocks(sentences, _BLOCK_WORDS):
                    yield list(part)
            else:
                yield block

    def _submit(self, task: Task, block: list[Item]) -> asyncio.Future[list[Sentence]]:
        result = asyncio.get_running_loop().create_future()
        self._waiting.append(_Job(task, block, sum(map(len, block)), result))
        self._dispatch()
        return result

    def _dispatch(self) -> None:
        """Give each idle worker the oldest jobs that suit it."""
        for worker in (self._for_short, *self._processes, self._for_long):
            if not worker.is_busy and (jobs := self._take(worker)):
                worker.is_busy = True
                running = asyncio.create_task(self._run(worker, jobs))
                self._running.add(running)  # asyncio itself keeps only a weak reference.
                running.add_done_callback(self._running.discard)

    def _take(self, worker: _Worker) -> list[_Job]:
        waiting = [job for job in self._waiting if not job.result.cancelled()]
        if worker is self._for_short:
            suitable, room = [job for job in waiting if job.words <= _SHORT_WORDS], _SHORT_WORDS
        else:
            is_process = worker is not self._for_long
            suitable = [job for job in waiting if (job.task.model in self._origins) == is_process]
            room = _BLOCK_WORDS
        taken: list[_Job] = []
        for job in suitable:
            if job.task == suitable[0].task and room > 0:
                taken.append(job)
                room -= job.words
        results = {job.result for job in taken}
        self._waiting = [job for job in waiting if job.result not in results]
        return taken

    async def _run(self, worker: _Worker, jobs: list[_Job]) -> None:
        outcomes: list[Result]
        try:
            try:
                outcomes = await self._call(worker, jobs)
            except BrokenExecutor:  # The process was killed, perhaps long ago. Try a new one, once.
                worker.executor = _new_process()
                outcomes = await self._call(worker, jobs)
        except Exception as error:
            outcomes = [error] * len(jobs)
        for job, outcome in zip(jobs, outcomes, strict=True):
            if job.result.cancelled():
                continue
            if isinstance(outcome, Exception):
                job.result.set_exception(outcome)
            else:
                job.result.set_result(outcome)
        worker.is_busy = False
        self._dispatch()

    def _call(self, worker: _Worker, jobs: list[_Job]) -> asyncio.Future[list[Result]]:
        task, blocks = jobs[0].task, [job.block for job in jobs]
        model = (self._origins if worker in self._processes else self.pipelines)[task.model]
        call = worker.executor.submit(_annotate_blocks, model, task, blocks, self.max_words)
        return asyncio.wrap_future(call)


# In a worker


def _annotate_blocks(
    model: Pipeline | tuple[Origin, ...], task: Task, blocks: list[list[Item]], most: int | None
) -> list[Result]:
    """Annotate the blocks of several requests together. If that fails, annotate each alone.

    So one request's error fails no other, and cannot quote another's text.
    """
    pipeline = model if isinstance(model, Pipeline) else _open(model)
    limits = Options(max_words=most).limits(pipeline.is_quadratic)
    options = Options(probabilities=task.probabilities, max_words=limits.max_words)
    models = [each for each in pipeline.models if task.columns.intersection(each.columns)]

    def annotate(blocks: list[list[Item]]) -> list[Result]:
        try:
            segmented = _segment(pipeline, blocks, options)
            sentences = [limits.enforce(sentence) for block in segmented for sentence in block]
            if models and sentences:
                _fill(Pipeline(models), sentences, task.columns, options)
        except Exception as error:
            return [error] if len(blocks) == 1 else [annotate([block])[0] for block in blocks]
        return list(segmented)

    if next(_batch_numbers) % _BATCHES_BETWEEN_RELEASES == 0:
        release_memory()
    return annotate(blocks)


def _segment(
    pipeline: Pipeline, blocks: list[list[Item]], options: Options
) -> list[list[Sentence]]:
    """Return the sentences of each block, with one call of the segmenter for all of them."""
    paragraphs = [item for block in blocks for item in block if isinstance(item, Paragraph)]
    found = iter(pipeline.segment(paragraphs, options) if paragraphs else ())

    def sentences_of(item: Item) -> list[Sentence]:
        return place_sentences(next(found), item) if isinstance(item, Paragraph) else [item]

    return [[sentence for item in block for sentence in sentences_of(item)] for block in blocks]


def _fill(
    pipeline: Pipeline, sentences: list[Sentence], columns: frozenset[str], options: Options
) -> None:
    """Predict only these columns, in place, although a joint model would fill more."""
    if columns.issuperset(pipeline.columns):
        annotate_block(pipeline, options, list(sentences))
        return
    copies = annotate_block(pipeline, options, [sentence.copy() for sentence in sentences])
    for sentence, copy in zip(sentences, copies, strict=True):
        had_tree = bool(filled_columns(sentence, ["head"]))
        for column in columns:
            for token, predicted in zip(sentence, copy, strict=True):
                setattr(token, column, getattr(predicted, column))
        read = frozenset(chain.from_iterable(model.requires for model in pipeline.models))
        sentence.steps = with_step(sentence.steps, PredictionStep(columns, read - columns))
        drop_outdated_columns(sentence, had_tree)


def _warm_up(find: Callable[..., Pipeline], key: object) -> None:
    pipeline = find(key)
    if not any(model.requires for model in pipeline.models):
        pipeline("Hello, world." if pipeline.reads_text else [["Hello"]])


def _new_process() -> Executor:
    """Return a worker process, which starts at its first job. A fork would copy our threads."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_process)


def _start_process() -> None:
    """Let only the server end this process, so that a signal to all of them loses no request."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    logging.disable(logging.WARNING)  # Warnings quote the user's text.
    threading.Thread(target=_end_with_the_server, daemon=True).start()


def _end_with_the_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)


@cache
def _open(origins: tuple[Origin, ...]) -> Pipeline:
    return Pipeline([each.open(open_runtime("auto", each.folder, "cpu", 1)) for each in origins])
