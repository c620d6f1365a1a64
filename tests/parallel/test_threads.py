import gc
import os
import sys

import numpy as np  # noqa: F401 (It loads the BLAS whose threads are counted.)
import pytest
from threadpoolctl import ThreadpoolController, threadpool_limits

from elit_bert.parallel import threads as quota
from elit_bert.parallel.threads import memory_limit, rare_collections, set_threads, thread_count


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Eight visible CPUs, with made-up control groups."""

    def describe(memberships, files):
        for name, content in {"memberships": memberships, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)

    monkeypatch.setattr(quota, "_MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(quota, "_MOUNT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    monkeypatch.setattr(os, "environ", {})
    return describe


def version_1(microseconds):
    return {"cpu/cpu.cfs_quota_us": f"{microseconds}\n", "cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("memberships", "files", "threads"),
    [
        ("0::/", {}, 8),
        ("0::/", {"cpu.max": "max 100000\n"}, 8),
        ("0::/", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/", {"cpu.max": "10000 100000\n"}, 1),
        ("0::/", {"cpu.max": "6400000 100000\n"}, 8),
        ("0::/pod/app", {"pod/cpu.max": "200000 100000", "pod/app/cpu.max": "400000 100000"}, 2),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/abc", version_1(400_000), 4),
        ("2:cpu,cpuacct:/", version_1(-1), 8),
    ],
)
def test_threads_follow_the_quota_and_the_affinity(container, memberships, files, threads):
    container(memberships, files)
    assert thread_count() == threads


def test_numpy_is_held_to_the_quota_unless_the_user_chooses(container, monkeypatch):
    container("0::/", {"cpu.max": "300000 100000"})
    monkeypatch.delitem(sys.modules, "mxnet", raising=False)
    blas = ThreadpoolController().select(threading_layer="pthreads")
    with threadpool_limits(1, "blas"):
        set_threads(None)
        assert {library["num_threads"] for library in blas.info()} == {3}
    os.environ["OMP_NUM_THREADS"] = "5"
    set_threads(None)
    assert thread_count() == 5


@pytest.mark.parametrize(
    ("memberships", "files", "limit"),
    [
        ("0::/", {"memory.max": "max\n"}, None),
        ("0::/job/step", {"job/memory.max": "2000\n", "job/step/memory.max": "max\n"}, 2000),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": "3000\n"}, 3000),
    ],
)
def test_the_memory_limit_is_the_tightest_of_the_groups(container, memberships, files, limit):
    container(memberships, files)
    assert memory_limit() == limit


def test_the_collectors_setting_comes_back_after_blocks_that_overlap():
    usual, first, second = gc.get_threshold(), rare_collections(), rare_collections()
    first.__enter__(), second.__enter__()
    assert gc.get_threshold() > usual
    first.__exit__(None, None, None), second.__exit__(None, None, None)
    assert gc.get_threshold() == usual
