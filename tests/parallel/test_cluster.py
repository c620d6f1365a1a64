"""Dask on this machine's loopback, job arrays, and several devices."""

import gzip
import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import elit_bert
from elit_bert.cli.main import main
from elit_bert.models import pipeline
from elit_bert.training.network_stage import NetworkStage
from tests.models.test_models import NO_DROPOUT
from tests.support import DEV, TEST, TRAIN
from tests.training.test_training import weights


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two workers: its address, and the workers' processes."""

    def start(role, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command += ["--scheduler-file", tmp_path / "scheduler.json", *arguments]
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        return subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)

    processes = [start("scheduler", "--port", "0")]
    processes += [start("worker", "--no-nanny", "--nthreads", "2") for _ in range(2)]
    try:
        while not (path := tmp_path / "scheduler.json").exists() or not path.stat().st_size:
            assert processes[0].poll() is None
            time.sleep(0.05)
        yield json.loads(path.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_the_output_is_the_same_when_a_worker_is_killed(cluster, train_small, file, monkeypatch):
    address, workers = cluster
    monkeypatch.setattr(pipeline, "CHUNK_WORDS", 100)
    models = [train_small("segmenter", out="segmenter"), train_small("joint")]
    text = file("".join(f"The {n} dogs ran. We left at {n % 7}.\n\n" for n in range(300)))
    stream = elit_bert.predict(text, models, scheduler=address)
    found = [next(stream) for _ in range(100)]
    workers[0].send_signal(signal.SIGKILL)
    assert [*found, *stream] == list(elit_bert.predict(text, models))


def test_a_worker_reports_wrong_input_and_runs_experiments(
    cluster, tiny_profile, train_small, file, tmp_path, capsys
):
    train_small("tree", preset="paper")
    spread = ["--scheduler", cluster[0]]
    assert main(["predict", str(file("We left")), "--model", str(tmp_path / "model"), *spread]) == 2
    assert '"We left" has no lemmas' in capsys.readouterr().err
    assert main(["reproduce", "--only", "table4", *spread]) == 0
    said = capsys.readouterr().err
    assert said.count("has ended") == 6 and "training a" not in said
    assert len(list((tmp_path / "results/quick").glob("tree-*.json"))) == 6


def test_local_workers_fill_the_same_cache(bert, tmp_path, monkeypatch):
    contents = []
    for name, options in (("alone", {}), ("spread", {"workers": 2})):
        monkeypatch.setenv("ELIT_BERT_CACHE", str(tmp_path / name))
        assert elit_bert.embed([TRAIN, DEV], bert, **options) == 92
        contents += [np.load(path) for path in (tmp_path / name).rglob("*.npy")]
    np.testing.assert_allclose(*contents, atol=1e-5)


def test_shards_of_a_file_join_into_the_whole(train_small, tmp_path, capsys):
    train_small("tagger")

    def output(*flags):
        assert (
            main(["predict", str(TEST), str(DEV), "--model", str(tmp_path / "model"), *flags]) == 0
        )
        return capsys.readouterr().out

    parts = [output("--shard", f"{number}/3") for number in (1, 2, 3)]
    assert all(parts) and "".join(parts) == output()


def test_a_folder_of_outputs_is_shared_out_and_finished_ones_are_skipped(
    train_small, file, tmp_path, capsys
):
    model, out = train_small("tagger"), tmp_path / "out"
    inputs = [file(f"We saw {name} .\n", f"{name}.txt") for name in "abc"]
    command = ["predict", *map(str, inputs), "--model", str(model.folder), "--out-dir", str(out)]
    assert main([*command, "--shard", "1/2"]) == 0
    assert sorted(path.name for path in out.glob("[!.]*")) == ["a.conllu.gz", "c.conllu.gz"]
    assert main(command) == 0 and capsys.readouterr().err.count("skipped") == 2
    assert b"\n3\tb\t" in gzip.decompress((out / "b.conllu.gz").read_bytes())
    inputs[0].write_text("Changed .\n")
    assert main(command) == 2 and "--force" in capsys.readouterr().err
    assert main([*command, "--force"]) == 0
    assert next(elit_bert.read(out / "a.conllu.gz")).forms == ["Changed", "."]
    assert main([command[0], str(file("x", "a.tok")), *command[1:]]) == 2
    assert "would both be written to a.conllu.gz" in capsys.readouterr().err


def test_shards_of_a_reproduction_do_each_run_once(tiny_profile, capsys):
    for flags, runs in ((["--shard", "1/2"], 3), (["--shard", "2/2"], 3), ([], 0)):
        assert main(["reproduce", "--only", "table4", *flags]) == 0
        said = capsys.readouterr().err
        assert said.count("== tree-") == runs and ("report.md" in said) == (not runs)


def test_two_devices_learn_what_one_does(train_small):
    settings = NO_DROPOUT | {"inputs.unknown_rate": 0, "training.optimizer": "sgd"}
    settings |= {"training.learning_rate": 0.5, "training.steps": 20, "training.batch_words": 12}
    one = train_small("tagger", settings, out="one")
    two = train_small("tagger", settings, out="two", device="cpu:1,cpu:2")
    for name, value in one.weights().items():
        np.testing.assert_allclose(two.weights()[name], value, atol=1e-4)
    assert list(two.predict(elit_bert.read(TEST))) == list(one.predict(elit_bert.read(TEST)))


def test_a_run_on_two_devices_resumes(train_small, tmp_path, monkeypatch):
    settings, device = {"training.steps": 12, "training.eval_steps": 4}, "cpu:0,cpu:1"
    train_small("joint", settings, out="unbroken", device=device)
    step = NetworkStage.step
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr(NetworkStage, "step", lambda s, n, *rest: step(s, n, *rest) + 0 / (n - 6))
        train_small("joint", settings, device=device)
    train_small("joint", settings, device=device)
    assert weights(tmp_path / "model") == weights(tmp_path / "unbroken")
    log = (tmp_path / "model/log.jsonl").read_text().splitlines()
    assert [json.loads(line)["step"] for line in log] == [4, 8, 12]
