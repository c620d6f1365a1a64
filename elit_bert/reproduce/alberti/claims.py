"""The claims of Alberti et al., each judged by the stored results."""

from collections.abc import Iterator, Sequence
from statistics import mean, stdev
from typing import NamedTuple

from elit_bert.reproduce.alberti import tables
from elit_bert.reproduce.alberti.tables import Table
from elit_bert.reproduce.study import Study
from elit_bert.reproduce.verdicts import Evidence, is_positive, judge, weigh


class Claim(NamedTuple):
    statement: str
    measure: str
    table: Table
    pairs: Sequence[tuple[str, str]]  # row keys
    on_average: bool = False  # where the paper itself has languages that lose

    def evidence(self, study: Study) -> Iterator[Evidence]:
        for pair in self.pairs:
            found = {
                column.title: self.table.compare(study, pair, column)
                for column in self.table.columns
                if column.metric == "las" and self.table.differs(pair, column)
            }
            if self.on_average:
                gaps = [c.gap().observed for c in found.values() if c and not c.is_sample]
                yield _over_languages(self.table.rows[pair[0]].title, gaps)
            else:
                yield from (judge(title, each, is_positive) for title, each in found.items())


def _over_languages(model: str, gaps: Sequence[float]) -> Evidence:
    """Each language has its own run, so their spread covers seeds as well as test sentences."""
    from scipy.special import stdtrit  # Slow to import.

    if len(gaps) < 2:
        return Evidence("", f"{model}: not measured")
    centre, reach = mean(gaps), stdtrit(len(gaps) - 1, 0.975) * stdev(gaps) / len(gaps) ** 0.5
    place = f"{model}, ahead in {sum(gap > 0 for gap in gaps)} of {len(gaps)} languages"
    return weigh(place, centre, (centre - reach, centre + reach), is_positive, "‡")


def list_claims(study: Study) -> list[Claim]:
    (ablation,), (final,) = tables.table1(study), tables.table3(study)
    size, swap = tables.size_and_swap(study)
    return [
        Claim(
            "The neural parser beats the linear one",
            "neural minus linear in Table 3, pipelined and integrated",
            *(final, [("neural", "linear"), ("integrated", "integrated_linear")]),
        ),
        Claim(
            "Morphology helps",
            "+morph minus the baseline in Table 1",
            *(ablation, [("morph", "plain")], True),
        ),
        Claim(
            "The k best tags help",
            "with ktags minus without, in Table 1",
            *(ablation, [("ktags", "morph"), ("integrated", "integrated_morph")], True),
        ),
        Claim(
            "Integrated tagging helps parsing",
            "integrated minus pipelined, in Table 1",
            *(ablation, [("integrated", "ktags")], True),
        ),
        Claim("Swap helps Czech", "with swap minus without", swap, swap.pairs),
        Claim("1024 units beat 200", "1024 minus 200, in German", size, size.pairs),
    ]
