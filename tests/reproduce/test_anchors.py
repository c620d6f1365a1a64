"""Our models beside published scores, and the first run's last screen."""

import shutil

import pytest

import elit_bert
from elit_bert.cli.main import main
from elit_bert.data.finder import CorpusFinder
from elit_bert.models.model import Model
from elit_bert.reproduce import anchors, api
from elit_bert.reproduce.catalog import select_experiments
from elit_bert.reproduce.datasets import IN_DOMAIN, SYSTEM_OUTPUT, Sizes, load_splits
from elit_bert.reproduce.profiles import CPU, PAPER, QUICK
from elit_bert.reproduce.report.document import as_plain
from elit_bert.reproduce.results import measure_aligned
from elit_bert.reproduce.study import Study
from elit_bert.tasks.catalog import preset_config
from tests.reproduce import made_up
from tests.support import SAMPLE, SHARED, needs_shared, tabbed, with_feats

_ONE_WORD = "1 im _ X _ _ 0 root _ _"
_TWO_WORDS = "1-2 im _ _ _ _ _ _ _ _\n1 in _ X _ _ 0 root _ _\n2 dem _ X _ _ 1 dep _ _"


@pytest.fixture
def treebank(tiny_profile, tmp_path, monkeypatch):
    """A function that puts the sample under a treebank's names."""
    (tmp_path / "data").mkdir()
    monkeypatch.setenv("ELIT_BERT_DATA", str(tmp_path / "data"))

    def supply(dataset):
        folder = tmp_path / "data" / dataset.key
        for split, file in dataset.files:
            source = SAMPLE / f"en-{IN_DOMAIN if split == SYSTEM_OUTPUT else split}.conllu"
            elit_bert.write(with_feats(source), folder / file.name)
        return folder

    return supply


@pytest.fixture
def predicted_from(monkeypatch):
    """The sentences that each task's models were last given."""
    seen, predict = {}, Model.predict

    def spy(model, sentences, **options):
        seen[model.task] = list(sentences)
        return predict(model, seen[model.task], **options)

    monkeypatch.setattr(Model, "predict", spy)
    return seen


def jobs(profile, folder, *only):
    study = Study(profile, folder)
    return [job for each in select_experiments(profile, only) for job in each.jobs(study)]


def test_the_first_run_ends_with_the_tamil_anchors_and_no_verdict(treebank, predicted_from):
    treebank(anchors.TAMIL)
    shown = []
    api.reproduce(show=shown.append)
    lines = shown[-1].splitlines()
    assert len(lines) <= 30 and max(map(len, lines)) <= 100
    for published in ("55.35", "84.51"):
        (row,) = (line for line in lines if published in line)
        assert "Tamil" in row and "not run" not in row
    assert "Table 4: syntactic parsing (6 of 6 runs, with the shipped sample)" in shown[-1]
    assert "--profile cpu --only anchors" in shown[-1]
    assert not any(word in text.lower() for text in shown for word in ("verdict", "missed"))


def test_an_anchor_without_its_treebank_is_skipped_and_never_replaced(treebank, tmp_path, capsys):
    assert main(["reproduce", "--only", "anchors-tagger"]) == 1
    printed = capsys.readouterr().out
    assert "Skipped: ud13-zh is not in ELIT_BERT_DATA, and not downloaded" in printed
    (treebank(anchors.TAMIL) / "ta-ud-train.conllu").unlink()
    assert main(["reproduce", "--only", "anchors"]) == 1
    assert "Skipped: ta-ud-train.conllu is not in" in capsys.readouterr().out
    assert not list(tmp_path.glob("results/quick/*.json"))


def test_the_biaffine_parser_is_scored_on_stanfords_sentences_and_tags(
    treebank, predicted_from, tmp_path
):
    folder = treebank(anchors.HUNGARIAN_2)
    theirs = list(elit_bert.read(folder / "stanford-official-output.conllu"))
    theirs = [elit_bert.Sentence.from_forms([*theirs[0].forms, *theirs[1].forms]), *theirs[2:]]
    for sentence in theirs:
        for place, token in enumerate(sentence):
            token.upos, token.head, token.deprel = "X", place, "dep" if place else "root"
    elit_bert.write(theirs, folder / "stanford-official-output.conllu")
    # In their output, a last token stands for two words that do not spell it.
    for name, rows in (("hu-ud-test", _ONE_WORD), ("stanford-official-output", _TWO_WORDS)):
        with (folder / f"{name}.conllu").open("a", encoding="utf-8") as file:
            file.write(tabbed(rows))
    theirs = list(elit_bert.read(folder / "stanford-official-output.conllu"))
    main(["reproduce", "--only", "anchors-biaffine"])
    assert [s.forms for s in predicted_from["tree"]] == [s.forms for s in theirs]
    assert {(t.upos, t.head) for s in predicted_from["tree"] for t in s} == {("X", None)}
    (output,) = tmp_path.glob("results/runs/tree-ud20-hu-*/test.conllu")
    official = elit_bert.evaluate(folder / "hu-ud-test.conllu", output)
    found = anchors.outcomes(Study(QUICK, tmp_path / "results"), anchors.CPU_SIZE)
    assert [each.scores for each in found if each.scores] == [[pytest.approx(official["las"])]]


def test_the_parser_with_bert_reads_our_own_tags(treebank, predicted_from, tmp_path):
    folder = treebank(anchors.AFRIKAANS)
    gold = list(elit_bert.read(folder / "af_afribooms-ud-test.conllu"))
    for token in (token for sentence in gold for token in sentence):
        token.upos = "GOLD"
    elit_bert.write(gold, folder / "af_afribooms-ud-test.conllu")
    main(["reproduce", "--only", "anchors-bert"])
    assert [s.forms for s in predicted_from["tree"]] == [s.forms for s in gold]
    assert not {t.upos for s in predicted_from["tree"] for t in s} & {"GOLD", "_"}


def test_a_result_stays_finished_without_its_model_in_another_folder(treebank, tmp_path, capsys):
    treebank(anchors.TAMIL)
    assert main(["reproduce", "--only", "anchors"]) == 0
    shutil.copytree(tmp_path / "results/quick", tmp_path / "elsewhere/cpu")
    capsys.readouterr()
    main(["reproduce", "--profile", "cpu", "--only", "anchors", "--results", "elsewhere"])
    assert capsys.readouterr().err.count("finished earlier") == 2


@pytest.mark.parametrize(("score", "word"), [(55.35, "met"), (54.35, "met"), (54.34, "missed")])
def test_a_miss_is_called_a_miss(score, word, tmp_path):
    study, anchor = Study(CPU, tmp_path), anchors.CPU_SIZE[0]
    job = anchor.jobs(study)[0]
    result = made_up.result(job, made_up.counts(0.5, 1))
    result.tests[IN_DOMAIN].scores["las"] = score
    study.store(job, result)
    first, second, *_ = anchors.grid(study, anchors.CPU_SIZE).rows
    assert as_plain(first[3]) == f"{score} (1/3)" and first[-1].startswith(word)
    assert "not run" in second and second[-1] == ""


def test_every_profile_runs_the_same_anchors_on_whole_files(tmp_path):
    listed = jobs(CPU, tmp_path, "anchors")
    assert len(listed) == 3 * (13 + 3) and listed == jobs(PAPER, tmp_path, "anchors")
    for job in listed:
        assert QUICK.config(*job) == CPU.config(*job) == PAPER.config(*job)
        assert QUICK.sizes_of(job.recipe.dataset) == Sizes()
    assert not any(job.recipe.dataset.is_anchor for job in jobs(CPU, tmp_path, "he-choi"))


def test_the_paper_size_keeps_the_presets_networks_and_schedules(tmp_path):
    listed = jobs(CPU, tmp_path, "anchors-paper")
    assert len(listed) == 6
    own = {"seed", "scorer", "steps", "stop_after"}
    for job in listed:
        config, preset = CPU.config(*job), preset_config(job.recipe.task, "paper")
        assert config.encoder == preset.encoder
        assert config.transition.first_size == preset.transition.first_size
        assert config.training.model_dump(exclude=own) == preset.training.model_dump(exclude=own)


def test_every_file_of_the_anchors_can_be_downloaded():
    wanted = {file for anchor in anchors.CPU_SIZE for _, file in anchor.recipe.dataset.files}
    assert wanted <= CorpusFinder().open_files.keys()


@needs_shared
def test_stanfords_own_output_gets_its_published_score(monkeypatch):
    monkeypatch.setenv("ELIT_BERT_DATA", str(SHARED / "corpora"))
    for anchor in anchors.CPU_SIZE:
        if anchor.family.key == "anchors-biaffine":
            splits = load_splits(anchor.recipe.dataset, CorpusFinder(may_download=False), Sizes())
            scored = measure_aligned(splits, IN_DOMAIN, splits.parts[SYSTEM_OUTPUT])
            assert round(scored.scores["las"], 2) == anchor.published
