"""What a new user does: the shipped model, the tutorial, and a wheel outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import elit_bert
from elit_bert.api import ENGLISH_MODELS
from tests.support import ROOT, TEST, run_command

PACKAGE = ROOT / "elit_bert"


def test_the_shipped_model_parses_a_pipe():
    run = run_command("predict", "-", stdin="The café opens early.\n".encode())
    rows = [line.split("\t") for line in run.stdout.decode().splitlines() if line[:1].isdigit()]
    assert [(row[1], row[6], row[7]) for row in rows] == [
        ("The", "2", "det"),
        ("café", "3", "nsubj"),
        ("opens", "0", "root"),
        ("early", "3", "advmod"),
        (".", "3", "punct"),
    ]
    assert run.stderr == b""


def test_the_shipped_pipeline_takes_text_words_and_sentences():
    english, gold = elit_bert.load(), list(elit_bert.read(TEST))
    first, second = english("We don't know. It's late!")
    assert (first.forms, second.text) == (["We", "do", "n't", "know", "."], "It's late!")
    for given in (gold, [sentence.forms for sentence in gold]):
        assert elit_bert.evaluate(gold, english(given))["las"] > 85
    assert all(model.description.bert is None for model in english.models)
    assert sum(path.stat().st_size for f in ENGLISH_MODELS for path in f.iterdir()) < 15_000_000


def test_the_tutorial_runs(bert, tmp_path):
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    run = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "BERT": str(bert)},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert "# We saw the cat." in run.stdout and "against" in run.stdout
    assert all((tmp_path / name).exists() for name in ("errors.html", "parser/curve.svg"))


def test_a_wheel_holds_every_file_of_the_package(tmp_path):
    unwanted = shutil.ignore_patterns("__pycache__")
    copied = shutil.copytree(PACKAGE, tmp_path / "source/elit_bert", ignore=unwanted)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copied.parent)
    expected = {str(p.relative_to(copied.parent)) for p in copied.rglob("*") if p.is_file()}
    build = "import sys; from setuptools.build_meta import build_wheel; build_wheel(sys.argv[1])"
    subprocess.run([sys.executable, "-c", build, tmp_path], cwd=copied.parent, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("elit_bert/")} == expected
