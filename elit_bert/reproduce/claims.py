"""The paper's claims, each judged by the stored results."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from elit_bert.reproduce import tables
from elit_bert.reproduce.comparisons import Comparison, compare
from elit_bert.reproduce.document import Block, Grid, Heading, Notes, Paragraph
from elit_bert.reproduce.study import Study
from elit_bert.reproduce.tables import Part
from elit_bert.scoring.significance import Gap

HOLDS, FAILS, UNDECIDED = "holds", "does not hold", "undecided"
EQUAL_WITHIN = 0.5  # points; the paper's widest gap between \BERT and +BERT is 0.37
LONG_SENTENCE = 20  # words

_RULES = (
    "Each piece of evidence is a gap with its 95% interval: the bootstrap's, widened by the "
    "deviation between seeds where that was measured on the same data (marked †). Elsewhere the "
    "interval covers only the choice of test sentences. A claim **holds** if every interval lies "
    "on its side, **does not hold** if one lies on the other side, and is otherwise **undecided**. "
    f"Two models are about equal within {EQUAL_WITHIN} points."
)

Test = Callable[[float, float], str]  # from an interval's ends to a verdict


class Evidence(NamedTuple):
    verdict: str
    text: str


def is_positive(low: float, high: float) -> str:
    return HOLDS if low > 0 else FAILS if high < 0 else UNDECIDED


def is_negative(low: float, high: float) -> str:
    return is_positive(-high, -low)


def is_small(low: float, high: float) -> str:
    if low >= -EQUAL_WITHIN and high <= EQUAL_WITHIN:
        return HOLDS
    return FAILS if low > EQUAL_WITHIN or high < -EQUAL_WITHIN else UNDECIDED


def _growth_with_length(comparison: Comparison) -> Gap | None:
    is_long = comparison.lengths > LONG_SENTENCE
    if is_long.all() or not is_long.any():
        return None
    return comparison.gap(is_long).minus(comparison.gap(~is_long))


class Claim(NamedTuple):
    statement: str
    measure: str
    parts: Sequence[Part]
    pairs: Sequence[tuple[str, str]]  # row keys
    metrics: Sequence[str]
    test: Test
    gap: Callable[[Comparison], Gap | None] = Comparison.gap
    only_column: str | None = None

    def evidence(self, study: Study) -> Iterator[Evidence]:
        for part in self.parts:
            for column in part.columns:
                if column.metric not in self.metrics or len(column.datasets) > 1:
                    continue
                if self.only_column not in (None, column.published):
                    continue
                for pair in self.pairs:
                    rows = [part.row(key) for key in pair]
                    recipes = [part.recipe(row, column.datasets[0]) for row in rows]
                    found = compare(study, recipes, part.seeds, column.test, column.metric)
                    model = rows[0].title.removeprefix("Baseline ").partition(":")[0]
                    which = f" ({model})" if len(self.pairs) > 1 else ""
                    yield self._judge(f"Table {part.key}, {column.title}{which}", found)

    def _judge(self, place: str, comparison: Comparison | None) -> Evidence:
        if comparison is None or (gap := self.gap(comparison)) is None:
            return Evidence("", f"{place}: not measured")
        if comparison.is_sample:
            return Evidence(UNDECIDED, f"{place}: only the sample")
        low, high = comparison.interval(gap)
        mark = "" if comparison.seed_error is None else "†"
        text = f"{place}: {gap.observed:+.2f} ({low:+.2f} to {high:+.2f}){mark}"
        return Evidence(self.test(low, high), text)


def verdict(evidence: Sequence[Evidence]) -> str:
    """What was not measured leaves the verdict to the rest."""
    verdicts = {piece.verdict for piece in evidence if piece.verdict}
    return FAILS if FAILS in verdicts else HOLDS if verdicts == {HOLDS} else UNDECIDED


def list_claims(study: Study) -> list[Claim]:
    tagging, english_graphs = tables.table3(study)[:2], tables.table5(study)
    parsing = [*tables.table4(study), *english_graphs, *tables.table6(study)]
    replaced, added = ("bert_only", "baseline"), ("plus_bert", "baseline")
    labelled, sizes = ("las", "lf"), ("base", "large")
    return [
        Claim(
            "BERT helps parsing",
            "each BERT model minus the Baseline",
            *(parsing, [replaced, added], labelled, is_positive),
        ),
        Claim(
            "\\ BERT is below the Baseline in English tagging",
            "\\ BERT minus the Baseline",
            *(tagging[:1], [replaced], ["xpos"], is_negative),
        ),
        Claim(
            "\\ BERT is about as good as + BERT in parsing",
            "+ BERT minus \\ BERT",
            *(parsing, [("plus_bert", "bert_only")], labelled, is_small),
        ),
        Claim(
            "BERT helps to tag unseen words",
            "+ BERT minus the Baseline",
            *(tagging, [added], ["xpos_oov"], is_positive),
        ),
        Claim(
            "The average of a word's pieces beats its last piece, out of domain",
            "average minus last",
            tables.table1(study),
            [(f"{size}_average", f"{size}_last") for size in sizes],
            ["lf"],
            is_positive,
            only_column="Out-of-domain",
        ),
        Claim(
            "BERT at the input (F^i) beats BERT at a hidden layer (F^h)",
            "F^i minus F^h",
            tables.table2(study),
            [(f"{size}_input", f"{size}_hidden") for size in sizes],
            ["lf"],
            is_positive,
        ),
        Claim(
            "BERT's gain grows with sentence length",
            f"the gain of \\ BERT above {LONG_SENTENCE} words minus its gain up to that",
            *(english_graphs, [replaced], ["lf"], is_positive, _growth_with_length),
        ),
    ]


def claim_blocks(study: Study) -> list[Block]:
    """The evidence for each claim, then all verdicts."""
    blocks: list[Block] = [Heading(2, "The paper's claims"), Paragraph(_RULES)]
    verdicts = []
    for claim in list_claims(study):
        evidence = list(claim.evidence(study))
        verdicts.append([claim.statement, f"**{verdict(evidence)}**"])
        blocks.append(Paragraph(f"**{claim.statement}.** The gap is {claim.measure}."))
        blocks.append(Notes([piece.text for piece in evidence]))
    caveat = [Paragraph(study.profile.caveat)] if study.profile.caveat else []
    return [*blocks, Heading(3, "Verdicts"), *caveat, Grid(["Claim", "Verdict"], verdicts)]
