"""Significance and verdicts, on results that are made up to have a known answer."""

import numpy as np
import pytest

from elit_bert.config import Config
from elit_bert.reproduce import verdicts
from elit_bert.reproduce.alberti import claims as alberti_claims
from elit_bert.reproduce.alberti import tables as alberti_tables
from elit_bert.reproduce.he_choi import claims, tables
from elit_bert.reproduce.he_choi.sections import Section
from elit_bert.reproduce.profiles import CPU
from elit_bert.reproduce.published import published
from elit_bert.reproduce.results import Data, Result, Scored
from elit_bert.reproduce.running.measure import METRICS
from elit_bert.reproduce.study import Study
from elit_bert.reproduce.verdicts import FAILS, HOLDS, UNDECIDED
from elit_bert.scoring.significance import paired_bootstrap

LENGTHS = np.tile([10, 40], 2000)


def counts(accuracy, seed):
    return np.stack([np.random.default_rng(seed).binomial(LENGTHS, accuracy), LENGTHS], axis=1)


def store(study, parts, accuracy, is_sample=False):
    """`accuracy` maps a job to its share of right words."""
    for number, job in enumerate(job for part in parts for job in part.jobs()):
        found, metrics = counts(accuracy(job), number), METRICS[job.recipe.task]
        test = Scored(
            **dict.fromkeys(("sentences", "file_sentences"), len(LENGTHS)),
            digest="",
            scores=dict.fromkeys(metrics, 100 * found[:, 0].sum() / LENGTHS.sum()),
            trivial=dict.fromkeys(metrics, 50),
            lengths=" ".join(map(str, LENGTHS)),
            counts=dict.fromkeys(metrics, " ".join(map(str, found.ravel()))),
            labels={},
        )
        sizes = dict.fromkeys(("train", "file_train", "dev"), 1)
        data = Data(title="", is_sample=is_sample, note="", tags="", coverage=None, **sizes)
        run = {"hardware": "", "steps": 1, "seconds": 1, "dev_score": 1, "fingerprint": ""}
        tests = {"test": test, "ood": test}
        study.store(
            job, Result(task=job.recipe.task, data=data, config=Config(), tests=tests, **run)
        )


def verdict(study, opening):
    listed = [*claims.list_claims(study), *alberti_claims.list_claims(study)]
    (claim,) = (c for c in listed if c.statement.startswith(opening))
    return verdicts.verdict(list(claim.evidence(study)))


def test_the_bootstrap_agrees_with_the_normal_approximation():
    first, second = counts(0.81, 1), counts(0.80, 2)
    gap = paired_bootstrap(first, second)
    error = 100 * np.sqrt(((first - second)[:, 0] ** 2).sum()) / LENGTHS.sum()
    assert gap.interval == pytest.approx(gap.observed + np.array([-1.96, 1.96]) * error, abs=0.04)
    assert gap.p_value < 0.002 and paired_bootstrap(first, first).p_value == 1


def test_equal_systems_are_rarely_told_apart():
    p_values = [paired_bootstrap(counts(0.8, n), counts(0.8, n + 500)).p_value for n in range(200)]
    assert 2 <= sum(p < 0.05 for p in p_values) <= 20


@pytest.mark.parametrize(("gain", "expected"), [(0.05, HOLDS), (-0.05, FAILS), (0, UNDECIDED)])
def test_a_verdict_follows_the_results(gain, expected, tmp_path):
    study = Study(CPU, tmp_path)
    assert verdict(study, "BERT helps parsing") == UNDECIDED
    parts = [*tables.table3(study)[:1], *tables.table4(study)[:1]]
    store(study, parts, lambda job: 0.95 + (gain - 0.001) * job.recipe.variant.bert * (gain != 0))
    assert verdict(study, "BERT helps parsing") == expected
    opposite = {HOLDS: FAILS, FAILS: HOLDS, UNDECIDED: UNDECIDED}[expected]
    assert verdict(study, "\\ BERT is below") == opposite
    assert verdict(study, "\\ BERT is about") == HOLDS


def test_the_sample_decides_nothing(tmp_path):
    study = Study(CPU, tmp_path)
    store(study, tables.table4(study), lambda job: 0.5 + 0.4 * job.recipe.variant.bert, True)
    assert verdict(study, "BERT helps parsing") == UNDECIDED


@pytest.mark.parametrize(("short", "long", "expected"), [(0.82, 0.9, HOLDS), (0.9, 0.82, FAILS)])
def test_the_gain_by_length(short, long, expected, tmp_path):
    study, with_bert = Study(CPU, tmp_path), np.where(LENGTHS > 20, long, short)
    store(
        study, tables.table5(study)[:1], lambda job: with_bert if job.recipe.variant.bert else 0.8
    )
    assert verdict(study, "BERT's gain grows") == expected


def test_a_gap_within_the_spread_of_seeds_is_undecided(tmp_path):
    study = Study(CPU, tmp_path)
    store(study, tables.table2(study), lambda job: 0.79 if job.recipe.label else 0.8)
    assert verdict(study, "BERT at the input") == HOLDS
    (part,) = tables.table2(study)
    store(study, [part], lambda job: 0.78 + 0.02 * job.seed - 0.01 * bool(job.recipe.label))
    assert verdict(study, "BERT at the input") == UNDECIDED
    _, scores, *_ = Section(study, part).blocks()
    mean, deviation = map(float, scores.rows[1][1].split(" ± "))
    assert (mean, deviation) == pytest.approx((82, 2), abs=0.25)


def test_a_claim_uses_every_seed_that_has_run(tmp_path):
    study = Study(CPU, tmp_path)
    gains = {1: 0.0, 2: 0.06, 3: 0.06}
    news = tables.tables12_13(study)[2]
    store(study, [news], lambda job: 0.8 + gains[job.seed] * job.recipe.variant.bert)
    (claim, *_) = claims.list_claims(study)
    gaps = [piece.text.split(": ")[1] for piece in claim.evidence(study) if piece.verdict]
    assert [float(gap.split()[0]) for gap in gaps] == pytest.approx([4, 4], abs=0.3)


def test_the_published_averages_recompute_but_for_the_noted_misprints():
    off = {
        (key, row.key or row.model)
        for key in ("5a", "5b")
        for row in published(key).rows
        if abs(sum(row.scores[:3]) / 3 - row.scores[3]) > (0.0051 if row.key else 0.051)
    }
    ours = {("5b", key) for key in ("baseline", "bert_only", "plus_bert")}
    assert off == {("5a", "Du et al. (2015)"), *ours}


@pytest.mark.parametrize(
    ("gains", "expected"),
    [
        ((0.02, 0.025, 0.03, 0.02, 0.025), HOLDS),
        ((-0.02, -0.025, -0.03, -0.02, -0.025), FAILS),
        ((0.06, -0.02, 0.01, -0.01, 0.02), UNDECIDED),
    ],
)
def test_a_mean_over_languages_must_exceed_their_spread(gains, expected, tmp_path):
    study = Study(CPU, tmp_path)
    by_language = dict(zip(("ca", "cs", "de", "ja", "es"), gains, strict=True))

    def accuracy(job):
        return 0.8 + (by_language[job.recipe.dataset.language] if "morph" in job.name else 0)

    store(study, alberti_tables.table1(study), accuracy)
    assert verdict(study, "Morphology helps") == expected


def test_the_neural_parser_must_win_in_every_language(tmp_path):
    study = Study(CPU, tmp_path)
    store(study, alberti_tables.table3(study), lambda job: 0.8 if "linear" in job.name else 0.83)
    assert verdict(study, "The neural parser") == HOLDS
    store(study, alberti_tables.table3(study), lambda job: 0.86 if "ja-linear" in job.name else 0.8)
    assert verdict(study, "The neural parser") == FAILS


@pytest.mark.parametrize(("spread", "expected"), [(0, HOLDS), (0.02, UNDECIDED)])
def test_one_language_decides_only_beyond_the_spread_of_seeds(spread, expected, tmp_path):
    study = Study(CPU, tmp_path)
    _, swap = alberti_tables.size_and_swap(study)
    store(study, [swap], lambda job: 0.81 + spread * (job.seed - 2) if "swap" in job.name else 0.8)
    assert verdict(study, "Swap helps") == expected


def test_albertis_morphology_gains_recompute_as_noted():
    table = published("alberti1")
    gains = [table.score("morph", c) - table.score("plain", c) for c in ("Cz", "Sp", "Ca")]
    assert gains == pytest.approx([3.24, 1.55, 1.10])
