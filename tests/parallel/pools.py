"""A program that hands a pipeline to other processes in each way, while a thread keeps using it."""

import gc
import multiprocessing
import os
import sys
import threading

import elit_bert
from tests.support import DEV

# Enough for BERT to take two lanes on MXNet.
WORDS = [sentence.forms for sentence in elit_bert.read(DEV)] * 20


def use_inherited(words):
    return loaded[0](words)


def replace_inherited(words):
    loaded.clear()
    gc.collect()
    return load()(words)


def load():
    folder, bert, runtime = sys.argv[1:]
    return elit_bert.load([folder], bert=bert, runtime=runtime, device="cpu")


def keep_busy():
    while not stop.wait(0.01):
        loaded[0](WORDS[:2])


if __name__ == "__main__":
    loaded, stop = [load()], threading.Event()
    expected = loaded[0](WORDS)
    (busy := threading.Thread(target=keep_busy, daemon=True)).start()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        stop.set()
        assert pool.apply(use_inherited, [WORDS]) == expected
        for work in (loaded[0], replace_inherited):
            assert pool.apply(work, [WORDS[:2]]) == expected[:2]
    busy.join()
    if loaded[0].models[0].runtime.name == "onnx":  # For MXNet, Dask's workers show the same.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            assert pool.apply(loaded[0], [WORDS[:2]]) == expected[:2]
    if (child := os.fork()) == 0:  # As a web server forks, and its workers end in the usual way.
        sys.exit(loaded[0](WORDS[:2]) != expected[:2])
    assert os.waitpid(child, 0)[1] == 0
