import runpy
import shutil
import sys
from dataclasses import replace

import pytest

import elit_bert
from elit_bert.cli.main import main
from elit_bert.errors import UnavailableError
from elit_bert.reproduce import datasets
from elit_bert.reproduce.corpora import CorpusFinder
from elit_bert.reproduce.profiles import PROFILES
from elit_bert.reproduce.trivial import predict_trivially
from tests.support import ROOT, SAMPLE, SHARED, SMALL, TASKS, TRAIN, needs_shared

QUICK = PROFILES["quick"]


@pytest.fixture
def tiny_profile(bert, server, tmp_path, monkeypatch):
    """`quick` with a tiny BERT and two steps, and a mirror that has no corpora."""
    settings = dict.fromkeys(TASKS, SMALL | {"training.steps": 2})
    profile = replace(QUICK, encoders=dict.fromkeys(("en", "zh"), str(bert)), settings=settings)
    monkeypatch.setitem(PROFILES, "quick", profile)
    monkeypatch.setenv("ELIT_BERT_MIRROR", server.url)
    monkeypatch.chdir(tmp_path)
    return profile


@pytest.fixture
def data(tmp_path, monkeypatch):
    """The sample under the names of the English and the SemEval-2016 corpora."""
    folder = tmp_path / "data"
    (folder / "ud-en-ewt").mkdir(parents=True)
    for split in ("train", "dev", "test"):
        shutil.copy(SAMPLE / f"en-{split}.conllu", folder / f"ud-en-ewt/en_ewt-ud-{split}.conllu")
    for domain in ("news", "text"):
        for ours, theirs in (("train", "valid"), ("test", "test")):
            target = folder / f"semeval2016-task9/{domain}.{theirs}.conll"
            elit_bert.convert(SAMPLE / f"zh-{ours}.conllu", target, to="semeval16")
    monkeypatch.setenv("ELIT_BERT_DATA", str(folder))
    return folder


def sections(tmp_path):
    parts = (tmp_path / "results/report.md").read_text(encoding="utf-8").split("### ")[1:]
    return {part.partition("\n")[0]: part for part in parts}


def test_without_corpora_the_sample_runs_and_is_marked(tiny_profile, tmp_path, capsys):
    assert main(["reproduce"]) == 0
    printed = capsys.readouterr()
    assert printed.err.index("no evidence") < printed.err.index("training")
    assert "97.70" in printed.out and "80.41" in printed.out
    assert len(sections(tmp_path)) == 8
    for text in sections(tmp_path).values():
        assert "no evidence about the papers" in text
        assert text.count("model-labelled), 80 train, 12 dev, 28 test sentences") == 4
        assert text.count("seed 1") == 3 and text.count("learned from scratch") == 2
        assert "minus paper" not in text and "gain" not in text


def test_differences_are_shown_only_on_the_papers_own_corpus(tiny_profile, data, tmp_path):
    assert main(["reproduce", "--only", "table4"]) == main(["reproduce", "--only", "table6"]) == 0
    stand_in, own = sections(tmp_path)["4a. English"], sections(tmp_path)["6. NEWS"]
    assert "LAS gain" in stand_in and "/ +1.23" in stand_in and "minus paper" not in stand_in
    assert "LF minus paper" in own and "76 training sentences, not 8,301" in own
    assert "no training file" in own
    row = next(line for line in own.splitlines() if line.startswith("| Baseline + BERT"))
    _, lf, _, published_lf, _, difference = map(float, row.split("|")[2:8])
    assert (published_lf, difference) == pytest.approx((67.27, lf - 67.27), abs=0.011)


def test_a_second_run_skips_only_what_is_unchanged(tiny_profile, data, capsys):
    def skipped():
        assert main(["reproduce", "--only", "table3"]) == 0
        return capsys.readouterr().err.count("skipped")

    assert (skipped(), skipped()) == (0, 6)
    shutil.copy(SAMPLE / "en-dev.conllu", data / "ud-en-ewt/en_ewt-ud-test.conllu")
    assert skipped() == 3


def test_without_bert_the_baselines_still_run(tiny_profile, tmp_path, monkeypatch):
    def offline(*_, **__):
        raise UnavailableError("the hub is unreachable")

    monkeypatch.setattr("elit_bert.api.embed", offline)
    assert main(["reproduce", "--only", "table4"]) == 1
    rows = [line for line in sections(tmp_path)["4a. English"].splitlines() if "| Baseline" in line]
    assert ["not run" in row for row in rows] == [False, True, True]


@pytest.mark.parametrize("number", [3, 4, 5, 6])
def test_each_table_has_an_entry_point(number, tiny_profile, server, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["table", "--dry-run"])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(ROOT / f"experiments/table{number}.py"), run_name="__main__")
    plan = capsys.readouterr().out
    assert plan.count("Table") == 1 and f"Table {number}" in plan and "to run" in plan
    assert server.requests == []


def test_the_trivial_baselines():
    train = list(elit_bert.read(TRAIN))
    test = [elit_bert.Sentence.from_forms(["the", "the", "."])]
    assert [token.xpos for token in predict_trivially("tagger", train, test)[0]] == [
        "DT",
        "DT",
        ".",
    ]
    arcs = [(token.head, token.deprel) for token in predict_trivially("tree", train, test)[0]]
    assert arcs == [(2, "det"), (3, "det"), (2, "punct")]


@needs_shared
def test_quick_has_enough_sentences_of_every_corpus(monkeypatch):
    monkeypatch.setenv("ELIT_BERT_DATA", str(SHARED / "corpora"))
    for dataset in (datasets.EWT_AND_PUD, datasets.GSD, datasets.NEWS, datasets.TEXT):
        splits = datasets.load_splits(dataset, QUICK.sizes, CorpusFinder(may_download=False))
        assert len(splits.train) >= 500
        assert min(map(len, splits.tests.values())) >= 200
        assert splits.dev and not {(s.source, s.line) for s in splits.train} & {
            (s.source, s.line) for s in splits.dev
        }
