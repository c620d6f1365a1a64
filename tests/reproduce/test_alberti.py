import itertools
import json
import shutil
from pathlib import Path

import pytest

import elit_bert
from elit_bert.cli.main import main
from elit_bert.data.finder import CorpusFinder
from elit_bert.data.licensed import CONLL09, UNION
from elit_bert.models.model import Model
from elit_bert.reproduce import alberti, datasets
from elit_bert.reproduce.catalog import select_experiments
from elit_bert.reproduce.datasets import load_splits
from elit_bert.reproduce.profiles import CPU, PAPER, PROFILES
from elit_bert.reproduce.results import Result, read_stored
from elit_bert.reproduce.study import Study
from elit_bert.training.transition import ParserData
from tests.reproduce.reading import cells, csv_rows, section
from tests.support import SAMPLE, SHARED, needs_shared

ON_PAPER = ["reproduce", "--profile", "paper", "--device", "cpu", "--only"]


def sample(split):
    sentences = list(elit_bert.read(SAMPLE / f"en-{split}.conllu"))[:25]
    for token in (token for sentence in sentences for token in sentence):
        token.feats = "Leak=Yes" if split == "test" else f"Gold={token.upos}"
    return sentences


@pytest.fixture
def data(tiny_profile, tmp_path, monkeypatch):
    """The sample, with FEATS, under the name of every stand-in. Czech lacks its training file."""
    folder = tmp_path / "data"
    for choice in (*datasets.LANGUAGES.values(), datasets.UNION):
        for split, file in choice.stand_in.files:
            if file.name != "cs_cac-ud-train.conllu":
                part = split if split in ("train", "dev") else "test"
                elit_bert.write(sample(part), folder.joinpath(*file))
    monkeypatch.setenv("ELIT_BERT_DATA", str(folder))
    return folder


def write_german_release(folder):
    """Its predicted columns differ from the gold ones."""
    folder.mkdir(parents=True)
    for split, name in CONLL09["de"].files.items():
        rows = [
            "".join(
                f"{n}\t{t.form}\t_\t_\t{t.xpos}\tPPOS\tGold\tGuess={t.upos}\t{t.head}\t0"
                f"\t{t.deprel}\t_\t_\t_\n"
                for n, t in enumerate(sentence, 1)
            )
            for sentence in sample(split)
        ]
        (folder / name).write_text("\n".join(rows) + "\n", encoding="utf-8")


def test_cpu_fills_every_table_and_gives_no_gold_column_unannounced(data, monkeypatch):
    seen, predict = [], Model.predict

    def spy(model, sentences, **options):
        listed = list(sentences)
        if model.task == "transition":
            seen.extend((model.description.config.transition.morph, t) for s in listed for t in s)
        return predict(model, listed, **options)

    monkeypatch.setattr(Model, "predict", spy)
    assert main(["reproduce", "--profile", "cpu", "--only", "alberti"]) == 0
    assert not any(t.has(c) for _, t in seen for c in ("upos", "xpos", "head", "deprel"))
    assert {(morph, t.has("feats")) for morph, t in seen} == {(True, True), (False, False)}
    assert not any("Leak" in token.feats for _, token in seen)

    for title in ("1", "2", "3", "4", "5"):
        text = section(f"Alberti et al., Table {title}")
        assert "not run" not in text and "minus paper" not in text and "gold FEATS" not in text
    verdicts = csv_rows("results/cpu/tables/verdicts.csv")
    assert not any("not run" in row["Direction"] for row in verdicts if row["No."].startswith("A"))
    ablation = section("Alberti et al., Table 1")
    plain, morph = cells(ablation, "Pipelined baseline"), cells(ablation, "Pipelined +morph")
    assert all(plain[language] == morph[language] for language in ("Ch", "En", "Ja"))
    assert cells(ablation, "Paper: pipelined +morph")["Cz"] == "84.50"
    assert "Morphology reads predicted FEATS (5-way jackknifed)" in ablation
    assert "no training file" in section("Swap in Czech")
    assert "50 training sentences" in section("Alberti et al., Table 5")
    assert "jackknifed" in section("Beyond the papers: both")
    models = section("Models", "results/report-appendix.md")
    with_bert = cells(models, "transition-ewt-neural_bert-integrated-ktags")
    assert "layers: last" in with_bert["Inputs and network"]
    stored = read_stored(Path("results/cpu/transition-ud-de-neural-pipelined-seed1.json"), Result)
    assert len(stored.dev_curves) == 2 and stored.still_rising is True


def test_the_control_scores_as_a_parser_that_was_trained_without_a_perceptron(data, monkeypatch):
    # Each dev score is a new best, so the perceptron is kept. Its high rate changes many parses.
    rising = itertools.count()
    monkeypatch.setattr(ParserData, "dev_score", lambda _, beam: next(rising))
    command = ["reproduce", "--profile", "cpu", "--only", "alberti-table4", "--set"]
    scores = []
    for setting in ("transition.perceptron_rate=50", "transition.perceptron_epochs=0"):
        earlier = set(Path("results/cpu").glob("transition-*-set-*.json"))
        assert main([*command, setting]) == 0
        (path,) = set(Path("results/cpu").glob("transition-*-set-*.json")) - earlier
        scores.append(read_stored(path, Result).tests["test"].counts)
    with_perceptron, without = scores
    assert with_perceptron["las_softmax"] == without["las"] != with_perceptron["las"]


def test_paper_takes_a_release_when_it_is_there_and_a_stand_in_otherwise(data, tmp_path, capsys):
    write_german_release(tmp_path / "ldc" / "CoNLL2009-ST-German")
    (data / "conll2009").mkdir()
    (data / "conll2009" / "LDC2012T03").symlink_to(tmp_path / "ldc")
    (tmp_path / "ldc" / "loop").symlink_to(data / "conll2009")
    assert main(["data", "list"]) == 0
    states = dict(line.split()[:2] for line in capsys.readouterr().out.splitlines())
    listed = [states[key] for key in ("conll09-de", "conll09-cs", "treebank-union")]
    assert listed == ["present", "missing", "missing"]

    assert main([*ON_PAPER, "alberti-table2"]) == 0
    text = section("Alberti et al., Table 2")
    rows = {row["Model"]: row for row in csv_rows("results/paper/tables/alberti2.csv")}
    ours, difference = rows["CRF (k = 1)"], rows["CRF (k = 1), minus paper"]
    assert [language for language in datasets.LANGUAGES if difference[language]] == ["Ge"]
    assert float(difference["Ge"]) == pytest.approx(float(ours["Ge"]) - 96.73)
    assert "the release's predicted FEATS" in text and "UD Catalan" in text
    (path,) = tmp_path.glob("results/runs/*conll09-de-neural*/model/model.json")
    model = json.loads(path.read_text(encoding="utf-8"))
    assert "NN" in model["labels"]["xpos"] and "PPOS" not in model["labels"]["xpos"]
    assert {name.split("=")[0] for name in model["vocabularies"]["morph"]} == {"Guess"}

    shutil.rmtree(data / "conll2009")
    assert main(["reproduce", "--profile", "paper", "--report-only"]) == 0
    assert section("Alberti et al., Table 2") == text


def test_a_release_that_lacks_a_file_is_skipped_by_name_not_replaced(data):
    for split in ("train", "dev", "news", "web"):
        path = data / UNION.folder / UNION.files[split]
        elit_bert.write(sample(split if split in ("train", "dev") else "test"), path)
    assert main([*ON_PAPER, "alberti-table5"]) == 0
    assert "Skipped: qtb.conllu is missing" in section("Alberti et al., Table 5")
    elit_bert.write(sample("dev"), data / UNION.folder / "qtb.conllu")
    assert main([*ON_PAPER, "alberti-table5"]) == 0
    rows = csv_rows("results/paper/tables/appendix-corpora.csv")
    assert {row["Test set"]: row["Test"] for row in rows} == {
        "news": "25",
        "web": "25",
        "qtb": "12",
    }


def test_quick_says_when_a_language_has_no_sample(tiny_profile, capsys):
    assert main(["reproduce", "--only", "alberti-size-swap"]) == 1
    assert "ud-de-gsd is not in ELIT_BERT_DATA" in capsys.readouterr().err


@pytest.mark.parametrize("number", range(1, 6))
def test_every_published_row_fits_its_columns(number, tmp_path):
    ours = getattr(alberti, f"table{number}")(Study(CPU, tmp_path))
    theirs = ours[0].published
    assert {column.published for table in ours for column in table.columns} == set(theirs.columns)
    assert {len(row.scores) for row in theirs.rows} == {len(theirs.columns)}
    assert {row.key for row in theirs.rows} - {None} <= ours[0].rows.keys()


def test_the_profiles_have_the_papers_sizes_and_the_small_ones(tmp_path):
    for profile, expected in ((PAPER, (1024, 32)), (CPU, (200, 8))):
        experiments = select_experiments(profile, [f"alberti-table{n}" for n in range(1, 6)])
        jobs = [job for each in experiments for job in each.jobs(Study(profile, tmp_path))]
        owns = [profile.config(*job).transition for job in jobs]
        assert {(own.first_size, own.beam) for own in owns} == {expected}
    keys = [experiment.key for experiment in select_experiments(PROFILES["quick"], None)]
    assert [key for key in keys if "alberti" in key] == ["alberti-table4"]


@needs_shared
def test_cpu_takes_nearly_12000_words_of_each_language_that_has_them(monkeypatch):
    monkeypatch.setenv("ELIT_BERT_DATA", str(SHARED / "corpora"))
    for title, (_, dataset) in datasets.LANGUAGES.items():
        splits = load_splits(dataset, CorpusFinder(may_download=False), CPU.sizes_of(dataset))
        least = 9000 if title in ("Cz", "Ge", "Ja") else 11_000
        assert least <= sum(map(len, splits.parts["train"])) <= 12_000
