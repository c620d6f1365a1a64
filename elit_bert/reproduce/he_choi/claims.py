"""The claims of He and Choi, each judged by the stored results."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from elit_bert.reproduce.comparisons import Comparison, compare
from elit_bert.reproduce.he_choi import tables
from elit_bert.reproduce.he_choi.tables import Part
from elit_bert.reproduce.study import Study
from elit_bert.reproduce.verdicts import Evidence, Test, is_negative, is_positive, is_small, judge
from elit_bert.scoring.significance import Gap

LONG_SENTENCE = 20  # words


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
            seeds = sorted({*part.seeds, *study.deviation_seeds})  # Table 13 has more of Table 6.
            for column in part.columns:
                if column.metric not in self.metrics or len(column.datasets) > 1:
                    continue
                if self.only_column not in (None, column.published):
                    continue
                for pair in self.pairs:
                    rows = [part.row(key) for key in pair]
                    recipes = [part.recipe(row, column.datasets[0]) for row in rows]
                    found = compare(study, recipes, seeds, column.test, column.metric)
                    model = rows[0].title.removeprefix("Baseline ").partition(":")[0]
                    which = f" ({model})" if len(self.pairs) > 1 else ""
                    place = f"Table {part.key}, {column.title}{which}"
                    yield judge(place, found, self.test, self.gap)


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
