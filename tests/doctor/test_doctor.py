import os
import subprocess

import pytest

from elit_bert.doctor import gpu as gpu_check
from elit_bert.doctor.gpu import compare_with_cpu
from elit_bert.gluon.backend import mx
from tests.support import command_line


def doctor(**variables):
    run = subprocess.run(
        command_line("doctor"), env=os.environ | variables, capture_output=True, text=True
    )
    assert "Traceback" not in run.stderr
    return run.returncode, run.stdout


def test_a_sound_installation_passes(tmp_path):
    (tmp_path / "cache").mkdir()
    with (tmp_path / "cache" / "vectors").open("wb") as sparse:
        sparse.truncate(3 * 10**8)
    status, said = doctor(OMP_NUM_THREADS="1")
    assert status == 0 and "a training step works" in said and "0.3 GB" in said


def test_each_problem_gets_a_remedy_even_when_mxnet_does_not_import(file, tmp_path):
    file("raise OSError('libcuda.so.1: cannot open shared object file')", "mxnet.py")
    cache = str(file("") / "cache")
    status, said = doctor(PYTHONPATH=str(tmp_path), OMP_NUM_THREADS="999", ELIT_BERT_CACHE=cache)
    assert status == 1 and said.count("PROBLEM") == 3
    assert all(
        text in said for text in ("libcuda.so.1", "unset OMP_NUM_THREADS", "ELIT_BERT_CACHE")
    )


def test_another_context_agrees_with_the_cpu():
    found = list(compare_with_cpu(mx.cpu(1), ["segmenter", "transition"]))
    assert [list(each.differences) for each in found] == [["outputs", "loss", "gradients"]] * 2
    assert all(each.is_close and each.words_a_second > 0 for each in found)


@pytest.mark.parametrize("factor", [1.1, float("nan")])
def test_a_wrong_gradient_is_a_mismatch(factor, monkeypatch):
    def faulty(context):
        trial = gpu_check._transition(context)
        if context == mx.cpu():
            return trial

        def loss():
            value = trial.loss()
            return value.detach() + factor * (value - value.detach())

        return trial._replace(loss=loss)

    monkeypatch.setitem(gpu_check.TRIALS, "transition", faulty)
    (found,) = compare_with_cpu(mx.cpu(1), ["transition"])
    assert found.differences["outputs"] < 1e-5 and not found.is_close
