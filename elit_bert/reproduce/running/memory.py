"""The main memory that the runs still to come will take, and how much there is.

The factors come from the peaks of short runs on a CPU, where the `paper` tree parser took 1.7 GB,
and from the growth of long ones. Cached vectors stay on disk, and do not count.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from elit_bert.reproduce.profiles import Profile
from elit_bert.reproduce.report.descriptions import gigabytes
from elit_bert.reproduce.running import sizes
from elit_bert.reproduce.running.plan import Planned

_PROCESS_BYTES = 900_000_000  # Python and MXNet, after a while of training
_BYTES_A_WORD = 750  # of a corpus that has been read
_COPIES_OF_WEIGHTS = 6  # with their gradients, the optimizer's two moments, and a checkpoint
_BYTES_A_STATE = 90  # for each number that a BiLSTM layer gives a word of the batch
_USUAL_LENGTH = 25  # words in a sentence
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_needed(profile: Profile, runs: Sequence[Planned], workers: int | None = None) -> int:
    """This process holds every corpus. A worker holds one, and runs beside the others."""
    if not runs:
        return 0
    words: dict[str, int] = {}
    for run in runs:
        words[run.recipe.dataset.key] = max(run.words, words.get(run.recipe.dataset.key, 0))
    own = _PROCESS_BYTES + _BYTES_A_WORD * sum(words.values())
    largest = max(_run_bytes(profile, run) for run in runs)
    if workers is None:
        return own + largest
    return own + workers * (_PROCESS_BYTES + _BYTES_A_WORD * max(words.values()) + largest)


def _run_bytes(profile: Profile, run: Planned) -> int:
    """Embedding ends before training starts. Training makes its own copy of the corpus."""
    config = run.config
    training = _COPIES_OF_WEIGHTS * sizes.FLOAT_BYTES * sizes.parameters(profile, run)
    if run.recipe.task != "transition":
        batch = _USUAL_LENGTH * config.training.batch_sentences or config.training.batch_words
        training += _BYTES_A_STATE * batch * config.encoder.layers * 2 * config.encoder.size
    bert = config.inputs.bert
    embedding = 0 if bert == "none" else 2 * sizes.encoder_size(bert).bytes
    return max(training, embedding) + _BYTES_A_WORD * run.words


def memory_shortages(profile: Profile, runs: Sequence[Planned], workers: int | None) -> list[str]:
    needed, at_hand = memory_needed(profile, runs, workers), memory_at_hand()
    if needed <= at_hand:
        return []
    return [
        f"the runs need about {gigabytes(needed)} of memory, but there are {gigabytes(at_hand)}"
    ]


def memory_at_hand() -> int:
    """The machine's memory, or its container's limit."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # The file is absent, or says "max".
            limits.append(int(Path(path).read_text(encoding="ascii")))
    return min(limits)
