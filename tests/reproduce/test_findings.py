"""The findings and the recorded pages follow the stored results."""

import re
import runpy
import shutil

import numpy as np
import pytest

from elit_bert.reproduce import alberti, anchors, figures, he_choi
from elit_bert.reproduce.profiles import CPU, QUICK
from elit_bert.reproduce.report.document import to_markdown
from elit_bert.reproduce.report.findings import judge_claims, list_findings, overview_blocks
from elit_bert.reproduce.report.pages import write_report
from elit_bert.reproduce.results import ON_SOFTMAX
from elit_bert.reproduce.runner import FigureData, Panel
from elit_bert.reproduce.study import Study
from elit_bert.storage.files import digest
from tests.reproduce.made_up import counts, fill, result
from tests.support import ROOT


@pytest.fixture
def study(tmp_path):
    return Study(CPU, tmp_path)


def findings(study):
    return list_findings(study, judge_claims(study))


def last_paragraph(study):
    return to_markdown(overview_blocks(study)[-1:], study.root).strip()


def test_without_runs_nothing_is_found(study):
    assert findings(study) == [
        "No anchor has been run yet, so no score here is on the data of a published one.",
        "The runs do not show that BERT helps parsing or Chinese tagging.",
        "No other claim of the papers is confirmed.",
        "The runs contradict no claim.",
        "No claim is undecided, and 23 claims are not tested.",
    ]


def test_the_overview_says_what_the_perceptron_adds_to_each_parser(study):
    assert "lacks its runs" in last_paragraph(study)
    for job in alberti.whole_corpora(study)[0].jobs():
        made_up = result(job, counts(0.7 if "linear" in job.name else 0.8, job.seed))
        if "pipelined" in job.name:
            worse = result(job, counts(0.78, job.seed)).tests["test"]
            made_up.tests["test"] = made_up.tests["test"].with_metrics(worse, ON_SOFTMAX)
        study.store(job, made_up)
    text = last_paragraph(study)
    lead, gain = map(float, re.findall(r"(?:is|gains) \+(\S+)", text))
    assert (lead, gain) == pytest.approx((10, 2), abs=0.3)
    assert text.endswith("when pipelined, and nothing when integrated.")
    one_seed = last_paragraph(Study(CPU, study.root, chosen_seeds=[1]))
    assert one_seed.count("(fewer than three seeds)") == 3


def test_a_finding_turns_when_the_results_do(study):
    fill(study, he_choi.table4(study), lambda job: 0.8 + 0.05 * job.recipe.variant.bert)
    _, gain, _, contradicted, _ = findings(study)
    assert float(re.search(r"BERT adds (\S+) LAS", gain)[1]) == pytest.approx(5, abs=0.2)
    assert "UD English EWT" in gain and "the paper has 1.80" in gain and "H1" not in contradicted
    fill(study, he_choi.table4(study), lambda job: 0.8 - 0.05 * job.recipe.variant.bert)
    _, gain, _, contradicted, _ = findings(study)
    assert "adds" not in gain and "that BERT helps syntactic parsing (H1" in contradicted


def test_the_overview_gives_the_lead_in_english_graphs_without_labels_too(study):
    assert "Without labels" not in to_markdown(overview_blocks(study), study.root)
    for job in (job for table in he_choi.table5(study) for job in table.jobs()):
        has_words = job.recipe.variant.words
        made_up = result(job, counts(0.7 + 0.1 * has_words, job.seed))
        unlabelled = result(job, counts(0.85 + 0.02 * has_words, job.seed))
        for name, test in made_up.tests.items():
            test.scores["uf"] = unlabelled.tests[name].scores["uf"]
            test.counts["uf"] = unlabelled.tests[name].counts["uf"]
        study.store(job, made_up)
    text = to_markdown(overview_blocks(study), study.root)
    lead = re.search(r"Without labels, it leads by \+(\S+)", text)[1]
    assert float(lead) == pytest.approx(2, abs=0.3)


def test_a_missed_anchor_is_named(study):
    met, missed = anchors.CPU_SIZE[:2]
    for anchor, shift in ((met, 3), (missed, -5)):
        for job in anchor.jobs(study):
            study.store(job, result(job, counts((anchor.published + shift) / 100, job.seed)))
    sentence = findings(study)[0]
    assert "in 1 of the 2 " in sentence and missed.recipe.dataset.title in sentence
    assert met.recipe.dataset.title not in sentence


@pytest.mark.parametrize(("with_bert", "word"), [(0.3, "agrees"), (0.7, "disagrees")])
def test_figure_3_says_whether_it_agrees_with_the_paper(with_bert, word, study):
    jobs, panels = figures.attention_jobs(study, ["en"]), {}
    for job, weight in zip(jobs, (0.5, with_bert), strict=True):
        study.store(job, result(job, counts(0.8, 1)))
        panels[job.name] = Panel(weights=(weight * np.eye(2)).tolist())
    FigureData(fingerprint=digest(["", ""]), panels=panels).write(study.path("figure3"))
    assert f" {word} with the paper" in figures.compare_attention(study, jobs)[0]


def test_a_trial_has_no_findings_and_no_verdicts(tmp_path):
    study = Study(QUICK, tmp_path)
    fill(study, he_choi.table4(study), lambda job: 0.8)
    write_report(study, ())
    text = "".join(page.read_text(encoding="utf-8") for page in tmp_path.glob("*.md"))
    assert "Table 4a" in text and "H1" not in text and "verdict" not in text


def test_the_results_pages_are_short_and_are_the_report_of_the_recorded_runs(tmp_path):
    recorded = "experiments/results/cpu"
    shutil.copytree(ROOT / recorded, tmp_path / recorded)
    start, end = "<!-- anchors:start -->\n", "<!-- anchors:end -->"
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    emptied = readme[: readme.index(start)] + start + readme[readme.index(end) :]
    (tmp_path / "README.md").write_text(emptied, encoding="utf-8")
    runpy.run_path(str(ROOT / "experiments/record_results.py"))["record"](tmp_path)
    for page in ("docs/results.md", "docs/results-appendix.md", "README.md"):
        is_current = (tmp_path / page).read_bytes() == (ROOT / page).read_bytes()
        assert is_current, f"{page} is stale: run python experiments/record_results.py"
    assert len((ROOT / "docs/results.md").read_text(encoding="utf-8").split()) < 3000
