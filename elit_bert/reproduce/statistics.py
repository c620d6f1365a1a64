"""Compare scores over seeds and test sentences at once, and judge the papers' claims.

A gap is a weighted sum of mean scores, most often one minus another. Its variance has a part for
each model's seeds, and a part for each test set. Student's t then gives the interval, with the
degrees of freedom of Welch and Satterthwaite. A claim is judged by its headline gap, which is the
mean of the gaps that it is about.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from statistics import mean
from typing import Any, NamedTuple

import numpy as np

from elit_bert.reproduce.datasets import Recipe
from elit_bert.reproduce.results import Result, ResultStore, Scored, is_papers_data

MIN_SEEDS = 3  # for a verdict

# The direction of our gap, against the one that the paper claims.
CONFIRMED, CONTRADICTED, UNDECIDED = "confirmed", "contradicted", "undecided"
NOT_TESTED = "not tested"
# Where the paper's gain lies, against our interval.
WITHIN, ABOVE, BELOW = "within", "above", "below"
NOT_RUN = "not run"
EQUAL_WITHIN = 0.5  # points


class Caveat(Enum):
    """A reason why runs can give no verdict. The most serious comes first."""

    SAMPLE = "only the shipped sample"
    RISING = "dev score still rising"
    MIXED = "settings differ between seeds"
    FEW_SEEDS = "fewer than three seeds"


class Cell(NamedTuple):
    """One score of one row. With several recipes, it is the mean over their corpora."""

    recipes: tuple[Recipe, ...]
    seeds: tuple[int, ...]
    test: str
    metric: str
    lengths: range | None = None  # of the sentences to count; by default all

    def runs(self, store: ResultStore) -> list[list[Result]]:
        """Return, for each recipe, the results of the seeds that have finished on all recipes."""
        found = [store.results(recipe, self.seeds) for recipe in self.recipes]
        finished = [seed for seed in self.seeds if all(seed in by_seed for by_seed in found)]
        return [[by_seed[seed] for seed in finished] for by_seed in found]

    def scores(self, store: ResultStore) -> list[float]:
        """Return each seed's score; none if nothing counts, as in a test without unseen words."""
        runs = self.runs(store)
        by_recipe = [[self._score(run.tests[self.test]) for run in results] for results in runs]
        by_seed = [mean(scores) for scores in zip(*by_recipe, strict=True)]
        return [] if any(map(math.isnan, by_seed)) else by_seed

    def counts(self, test: Scored) -> np.ndarray:
        """Return the correct and total counts, zero for other lengths: [sentences, 2]."""
        counts = test.sentence_counts(self.metric)
        if self.lengths is not None:
            lengths = test.sentence_lengths()
            counts[(lengths < self.lengths.start) | (lengths >= self.lengths.stop)] = 0
        return counts

    def _score(self, test: Scored) -> float:
        if self.lengths is None or self.metric not in test.scores:
            return test.scores.get(self.metric, math.nan)
        hits, total = self.counts(test).sum(axis=0).tolist()
        return 100 * hits / total if total else math.nan

    def caveats(self, store: ResultStore) -> set[Caveat]:
        """Return the caveats that apply to any of the cell's runs."""
        return {caveat for results in self.runs(store) for caveat in _caveats_about(results)}


class Term(NamedTuple):
    """A cell with its weight in a gap."""

    weight: float
    cell: Cell


class ScoreDifference(NamedTuple):
    """A measured gap in points, with its 95% interval and its two-sided p."""

    value: float
    low: float
    high: float
    p: float
    covers_seeds: bool  # False if a model has one seed, whose variance is then left out
    caveats: set[Caveat]


def _caveats_about(results: Sequence[Result]) -> set[Caveat]:
    """Return the caveats about one model, given the results of its seeds."""
    settings = {result.config.updated({"training.seed": 0}) for result in results}
    applies = {
        Caveat.SAMPLE: any(result.data.is_sample for result in results),
        Caveat.RISING: any(result.still_rising for result in results),
        Caveat.MIXED: len(settings) > 1,
        Caveat.FEW_SEEDS: len(results) < MIN_SEEDS,
    }
    return {caveat for caveat in Caveat if applies[caveat]}


def difference(first: Cell, second: Cell) -> list[Term]:
    """Return the terms of the gap `first` minus `second`."""
    return [Term(1, first), Term(-1, second)]


def scaled(terms: Iterable[Term], factor: float) -> list[Term]:
    """Multiply a gap by a factor."""
    return [Term(factor * weight, cell) for weight, cell in terms]


def averaged(gaps: Sequence[Iterable[Term]]) -> list[Term]:
    """Return the terms of the mean of several gaps."""
    return [term for terms in gaps for term in scaled(terms, 1 / len(gaps))]


def measure_difference(store: ResultStore, terms: Sequence[Term]) -> ScoreDifference | None:
    """Compute a gap and its interval; None if a score is missing or the runs had different data."""
    scores = [cell.scores(store) for _, cell in terms]
    if not all(scores) or not _had_same_data(store, terms):
        return None
    # Rounded as the tables show them, so that a gain is the difference of its rows.
    value = sum(term.weight * round(mean(its), 2) for term, its in zip(terms, scores, strict=True))
    parts = _variances(store, terms)
    reach, p = _t_test(value, parts)
    covers_seeds = min(map(len, scores)) > 1
    caveats = {caveat for _, cell in terms for caveat in cell.caveats(store)}
    return ScoreDifference(value, value - reach, value + reach, p, covers_seeds, caveats)


def _had_same_data(store: ResultStore, terms: Sequence[Term]) -> bool:
    seen: dict[tuple[str, bool, str], set[tuple[int, str]]] = defaultdict(set)
    for _, cell in terms:
        for recipe, results in zip(cell.recipes, cell.runs(store), strict=True):
            corpus = (recipe.dataset.key, recipe.on_subset, cell.test)
            seen[corpus].update((run.data.train, run.tests[cell.test].digest) for run in results)
    return all(len(versions) == 1 for versions in seen.values())


def _variances(store: ResultStore, terms: Sequence[Term]) -> list[tuple[float, int]]:
    """Return the independent parts of the gap's variance, each with its degrees of freedom.

    A model that several terms share is summed first, seed by seed, and so is a test set, sentence
    by sentence. The second makes the test paired.
    """
    by_seed: dict[Recipe, Any] = defaultdict(float)
    by_sentence: dict[str, Any] = defaultdict(float)
    for weight, cell in terms:
        share = weight / len(cell.recipes)
        for recipe, results in zip(cell.recipes, cell.runs(store), strict=True):
            counts = np.stack([cell.counts(run.tests[cell.test]) for run in results])
            hits, totals = 100 * counts[..., 0], counts[..., 1]  # [seeds, sentences]
            sums = np.maximum(totals.sum(axis=1, keepdims=True), 1)
            scores = hits.sum(axis=1, keepdims=True) / sums
            by_seed[recipe] += share * scores[:, 0]
            # How far each sentence pulls the score: the linearization of a ratio.
            pulls = ((hits - scores * totals) / sums).mean(axis=0)
            by_sentence[results[0].tests[cell.test].digest] += share * pulls * len(pulls)
    samples = [sample for sample in (*by_seed.values(), *by_sentence.values()) if len(sample) > 1]
    return [(float(sample.var(ddof=1)) / len(sample), len(sample) - 1) for sample in samples]


def _t_test(value: float, parts: Sequence[tuple[float, int]]) -> tuple[float, float]:
    """Return half the width of the 95% interval, and p."""
    from scipy.special import stdtr, stdtrit  # Slow to import.

    if not parts:  # One seed and one sentence say nothing.
        return math.inf, 1.0
    if (variance := sum(part for part, _ in parts)) < 1e-18:
        return 0.0, 1.0 if abs(value) < 1e-9 else 0.0
    freedom = variance**2 / sum(part**2 / its_freedom for part, its_freedom in parts)
    error = math.sqrt(variance)
    return error * float(stdtrit(freedom, 0.975)), 2 * float(stdtr(freedom, -abs(value) / error))


Rule = Callable[[ScoreDifference], str]  # gives a direction


def is_positive(gap: ScoreDifference) -> str:
    """Judge the claim that a gap is above zero."""
    if gap.low > 0:
        return CONFIRMED
    return CONTRADICTED if gap.high < 0 else UNDECIDED


def is_small(gap: ScoreDifference) -> str:
    """Judge the claim that a gap is close to zero."""
    if gap.low >= -EQUAL_WITHIN and gap.high <= EQUAL_WITHIN:
        return CONFIRMED
    return CONTRADICTED if gap.low > EQUAL_WITHIN or gap.high < -EQUAL_WITHIN else UNDECIDED


def main_caveat(gap: ScoreDifference) -> str | None:
    """Return the most serious reason why the gap can give no verdict, if there is one."""
    return next((caveat.value for caveat in Caveat if caveat in gap.caveats), None)


class Check(NamedTuple):
    """One gap that a claim is about."""

    place: str
    what: str
    terms: Sequence[Term]
    published: float | None


class Claim(NamedTuple):
    """A statement of a paper, with the gaps that test it and the rule that judges them."""

    statement: str
    source: str  # the paper's section and table
    meaning: str  # what the paper says, and which gaps test that
    checks: Sequence[Check]
    rule: Rule = is_positive
    flaw: str = ""  # why this study's gaps are no fair test of it, whatever they are
    bert_gain_in: str = ""  # the score and the task, if the claim is that BERT helps there


class Evidence(NamedTuple):
    """A check with its measured gap."""

    check: Check
    gap: ScoreDifference | None
    obstacle: str | None  # why it counts towards no verdict


class Outcome(NamedTuple):
    """A claim with its verdict."""

    claim: Claim
    evidence: list[Evidence]
    # The headline gap and the paper's figure for it. Both are means over the checks that count
    # or, while none does, over those that have results.
    gap: ScoreDifference | None
    published: float | None
    direction: str
    runs: list[Result]  # behind the headline gap
    is_on_papers_data: bool

    @property
    def counted(self) -> list[Evidence]:
        """The evidence that counts towards the verdict."""
        return [each for each in self.evidence if each.obstacle is None]

    @property
    def obstacle(self) -> str:
        """The main reason why the claim is not tested."""
        obstacles = [each.obstacle for each in self.evidence if each.gap and each.obstacle]
        return self.claim.flaw or max(obstacles, key=obstacles.count, default=NOT_RUN)

    @property
    def size(self) -> str | None:
        """Where the paper's gain lies, if it gives one and the claim was tested."""
        if self.direction == NOT_TESTED or self.gap is None or self.published is None:
            return None
        # Rounded as the table shows them, so that a reader gets the same answer.
        theirs, low, high = (round(x, 2) for x in (self.published, self.gap.low, self.gap.high))
        return ABOVE if theirs > high else BELOW if theirs < low else WITHIN

    @property
    def is_underpowered(self) -> bool:
        """Whether the runs allow the paper's gain, and could not have confirmed even that."""
        if self.direction != UNDECIDED or self.size != WITHIN:
            return False
        assert self.gap and self.published is not None
        reach = (self.gap.high - self.gap.low) / 2
        at_papers = self.gap._replace(low=self.published - reach, high=self.published + reach)
        return self.claim.rule(at_papers) == UNDECIDED


def judge(store: ResultStore, claim: Claim) -> Outcome:
    """Decide a claim by the interval of the mean of its gaps."""
    evidence = [_gather_evidence(store, check, claim.flaw) for check in claim.checks]
    counted = [each for each in evidence if each.obstacle is None]
    # An unfair comparison gets no headline figure, which a reader would take for an answer.
    measured = [] if claim.flaw else [each for each in evidence if each.gap]
    checks = [each.check for each in counted or measured or evidence]
    terms = averaged([check.terms for check in checks])
    gap = measure_difference(store, terms) if measured else None
    figures = [check.published for check in checks if check.published is not None]
    runs = [
        (run, recipe.dataset)
        for _, cell in (terms if gap else ())
        for recipe, results in zip(cell.recipes, cell.runs(store), strict=True)
        for run in results
    ]
    return Outcome(
        claim,
        evidence,
        gap,
        published=mean(figures) if figures else None,
        direction=claim.rule(gap) if counted and gap else NOT_TESTED,
        runs=[run for run, _ in runs],
        is_on_papers_data=bool(runs) and all(is_papers_data(*pair) for pair in runs),
    )


def _gather_evidence(store: ResultStore, check: Check, flaw: str) -> Evidence:
    gap = measure_difference(store, check.terms)
    return Evidence(check, gap, NOT_RUN if gap is None else flaw or main_caveat(gap))
