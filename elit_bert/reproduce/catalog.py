"""The experiments by name: the runs of each, and its share of the report."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from elit_bert.errors import InputError
from elit_bert.reproduce.alberti import tables as alberti
from elit_bert.reproduce.alberti.sections import Section as AlbertiSection
from elit_bert.reproduce.he_choi import exhibits, figures, tables, timing
from elit_bert.reproduce.he_choi.sections import Section
from elit_bert.reproduce.he_choi.tables import Part
from elit_bert.reproduce.profiles import Profile
from elit_bert.reproduce.report.document import Block, Heading
from elit_bert.reproduce.store import Job
from elit_bert.reproduce.study import Study

Layout = Callable[[Study, Sequence[Job]], list[Block]]


class Experiment(NamedTuple):
    key: str
    title: str
    list_jobs: Callable[[Study], list[Job]]
    layout: Layout
    exhibit: exhibits.Maker | None = None

    def jobs(self, study: Study) -> list[Job]:
        return list(dict.fromkeys(self.list_jobs(study)))

    def blocks(self, study: Study) -> list[Block]:
        return [Heading(2, self.title), *self.layout(study, self.jobs(study))]


def _table(
    key: str, title: str, parts: Callable[[Study], list[Part]], figure: Layout | None = None
) -> Experiment:
    def layout(study: Study, jobs: Sequence[Job]) -> list[Block]:
        sections = [block for part in parts(study) for block in Section(study, part).blocks()]
        return [*(figure(study, jobs) if figure else []), *sections]

    return Experiment(key, title, lambda s: [j for part in parts(s) for j in part.jobs()], layout)


def _alberti(key: str, title: str, parts: Callable[[Study], list[alberti.Table]]) -> Experiment:
    return Experiment(
        f"alberti-{key}",
        title,
        lambda study: [job for table in parts(study) for job in table.jobs()],
        lambda study, _: [b for t in parts(study) for b in AlbertiSection(study, t).blocks()],
    )


EXPERIMENTS = (
    _table("table1", "Table 1: a word's last piece or the average of its pieces", tables.table1),
    _table("table2", "Table 2: BERT at the input or at a hidden layer", tables.table2),
    _table("table3", "Table 3: part-of-speech tagging", tables.table3),
    _table("table4", "Table 4: syntactic parsing", tables.table4),
    _table("table5", "Table 5: semantic parsing, English", tables.table5),
    _table("table6", "Table 6: semantic parsing, Chinese", tables.table6),
    _table("table12-13", "Tables 12 and 13: deviations over seeds", tables.tables12_13),
    Experiment(
        "table14",
        "Table 14: training time",
        lambda s: [Job(r, seed) for r in timing.timed_recipes(s.profile) for seed in s.seeds],
        timing.table14,
    ),
    Experiment(
        "figure3",
        "Figure 3: average attention",
        lambda s: exhibits.attention_jobs(s, ("en", "zh")),
        figures.figure3,
        exhibits.average_attention,
    ),
    Experiment(
        "figure4",
        "Figure 4: attention in one Chinese sentence",
        lambda s: exhibits.attention_jobs(s, ("zh",)),
        figures.figure4,
        exhibits.example_attention,
    ),
    Experiment(
        "figure5",
        "Figure 5: semantic parsing by sentence length",
        lambda s: figures.graph_jobs(s, list(s.profile.corpora.graphs.values()), s.seeds),
        figures.figure5,
    ),
    Experiment(
        "figure6",
        "Figure 6: one sentence's graphs",
        lambda s: figures.graph_jobs(s, [s.profile.corpora.ablation], s.seeds[:1]),
        figures.figure6,
        exhibits.example_graph,
    ),
    Experiment(
        "figure7",
        "Figure 7: the labels that gain most and least",
        lambda s: figures.graph_jobs(s, [s.profile.corpora.ablation], s.seeds),
        figures.figure7,
    ),
    _table(
        "layers",
        "Beyond the paper: accuracy by BERT layer",
        tables.layer_sweep,
        figures.layer_figure,
    ),
    _alberti("table1", "Alberti et al., Table 1: features and integration", alberti.table1),
    _alberti("table2", "Alberti et al., Table 2: tagging", alberti.table2),
    _alberti("table3", "Alberti et al., Table 3: seven languages", alberti.table3),
    _alberti("table4", "Alberti et al., Table 4: English", alberti.table4),
    _alberti("table5", "Alberti et al., Table 5: English domains", alberti.table5),
    _alberti("size-swap", "Alberti et al.: network size, and swap", alberti.size_and_swap),
    _alberti("bert", "Beyond the papers: both parsers, with and without BERT", alberti.both_papers),
)
_MAIN_TABLES = ("table3", "table4", "table5", "table6", "alberti-table4")


def select_experiments(profile: Profile, keys: Sequence[str] | None) -> list[Experiment]:
    known = [experiment.key for experiment in EXPERIMENTS]
    groups = {
        "table12": ["table12-13"],
        "table13": ["table12-13"],
        "alberti": [key for key in known if key.startswith("alberti")],
        "he-choi": [key for key in known if not key.startswith("alberti")],
    }
    names = [name for text in keys or () for name in text.lower().replace("_", "-").split(",")]
    wanted = [key for name in names for key in groups.get(name, [name])]
    if unknown := [key for key in wanted if key not in known]:
        choices = ", ".join([*known, *groups])
        raise InputError(f"unknown experiment {unknown[0]!r}; choose from {choices}")
    chosen = wanted or (_MAIN_TABLES if profile.is_trial else known)
    return [experiment for experiment in EXPERIMENTS if experiment.key in chosen]
