"""The layout of each table: a row is a parser, and a column a corpus and a score."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from elit_bert.reproduce.alberti import corpora, designs
from elit_bert.reproduce.alberti.designs import FULL, PIPELINED, PLAIN, Design
from elit_bert.reproduce.comparisons import Comparison, compare
from elit_bert.reproduce.datasets import IN_DOMAIN, Dataset
from elit_bert.reproduce.recipes import VARIANTS, Recipe
from elit_bert.reproduce.results import AS_BIAFFINE, TAGS
from elit_bert.reproduce.store import Job
from elit_bert.reproduce.study import Study

_ATTACHMENT = ("uas", "las")


class Column(NamedTuple):
    title: str  # also that of the published column
    dataset: Dataset
    metric: str
    test: str = IN_DOMAIN


class Row(NamedTuple):
    title: str
    recipes: Mapping[Dataset, Recipe]
    seeds: Sequence[int]
    suffix: str = ""  # of the columns' metrics


@dataclass(frozen=True)
class Table:
    key: str  # of the published table
    rows: Mapping[str, Row]  # by their published key
    columns: Sequence[Column]
    pairs: Sequence[tuple[str, str]] = ()  # rows to compare
    notes: Sequence[str] = field(default_factory=list)
    title: str = ""  # where an experiment has several

    @property
    def datasets(self) -> list[Dataset]:
        return list(dict.fromkeys(column.dataset for column in self.columns))

    def jobs(self) -> Iterator[Job]:
        for dataset in self.datasets:
            for row in self.rows.values():
                yield from (Job(row.recipes[dataset], seed) for seed in row.seeds)

    def differs(self, pair: tuple[str, str], column: Column) -> bool:
        first, second = (self.rows[key].recipes[column.dataset] for key in pair)
        return first != second

    def compare(self, study: Study, pair: tuple[str, str], column: Column) -> Comparison | None:
        first, second = rows = [self.rows[key] for key in pair]
        recipes = [row.recipes[column.dataset] for row in rows]
        seeds = [seed for seed in first.seeds if seed in second.seeds]
        return compare(study, recipes, seeds, column.test, column.metric + first.suffix)


def _rows(
    study: Study, columns: Sequence[Column], seeds: Sequence[int], **rows: tuple[str, Design]
) -> dict[str, Row]:
    datasets, profile = [column.dataset for column in columns], study.profile
    return {
        key: Row(title, {d: design.recipe(profile, d) for d in datasets}, seeds)
        for key, (title, design) in rows.items()
    }


def _languages(study: Study) -> dict[str, Dataset]:
    return {title: study.choose(*choice) for title, choice in corpora.LANGUAGES.items()}


def _attachment(dataset: Dataset, title: str = "", test: str = IN_DOMAIN) -> list[Column]:
    return [Column(f"{title} {m.upper()}".lstrip(), dataset, m, test) for m in _ATTACHMENT]


def table1(study: Study) -> list[Table]:
    columns = [
        Column(title, dataset, "las", corpora.DEVELOPMENT if dataset.is_papers_own else IN_DOMAIN)
        for title, dataset in _languages(study).items()
    ]
    rows = _rows(
        study,
        columns,
        study.seeds,
        plain=("Pipelined baseline", PLAIN),
        morph=("Pipelined +morph", PIPELINED._replace(ktags=False)),
        ktags=("Pipelined +morph +ktags", PIPELINED),
        integrated_morph=("Integrated +morph", FULL._replace(ktags=False)),
        integrated=("Integrated +morph +ktags", FULL),
    )
    pairs = [
        ("morph", "plain"),
        ("ktags", "morph"),
        ("integrated", "integrated_morph"),
        ("integrated_morph", "morph"),
        ("integrated", "ktags"),
    ]
    notes = ["Scores are LAS. Chinese and English get no morphology, as in the paper."]
    if any(column.test == IN_DOMAIN for column in columns):
        notes.append(
            "The paper scores its dev files. A stand-in is scored on its test file, since its dev "
            "part may be tiny and has chosen the checkpoint."
        )
    return [Table("alberti1", rows, columns, pairs, notes)]


def table2(study: Study) -> list[Table]:
    columns = [Column(title, dataset, TAGS) for title, dataset in _languages(study).items()]
    rows = _rows(
        study,
        columns,
        study.seeds,
        crf=("CRF (k = 1)", designs.LINEAR_PIPELINED),
        linear=("Linear (k = 4)", designs.LINEAR_INTEGRATED),
        neural=("Neural (k = 4)", FULL),
    )
    notes = ["Scores are tagging accuracy. A pipelined parser hands on the CRF's tags unchanged."]
    return [Table("alberti2", rows, columns, [("linear", "crf"), ("neural", "crf")], notes)]


def table3(study: Study) -> list[Table]:
    columns = [c for title, d in _languages(study).items() for c in _attachment(d, title)]
    rows = _rows(
        study,
        columns,
        study.seeds,
        linear=("Pipelined linear", designs.LINEAR_PIPELINED),
        plain=("Pipelined neural, no morph or ktags", PLAIN),
        neural=("Pipelined neural", PIPELINED),
        integrated_linear=("Integrated linear", designs.LINEAR_INTEGRATED),
        integrated=("Integrated neural", FULL),
    )
    pairs = [
        ("plain", "linear"),
        ("neural", "linear"),
        ("integrated", "integrated_linear"),
        ("integrated_linear", "linear"),
        ("integrated", "neural"),
    ]
    notes = [
        "The linear templates read no FEATS, so the neural row without morph or ktags is the one "
        "with the same inputs."
    ]
    return [Table("alberti3", rows, columns, pairs, notes)]


def table4(study: Study) -> list[Table]:
    columns = _attachment(study.choose(*corpora.WSJ))
    return [
        Table(
            "alberti4",
            _rows(study, columns, study.single_seeds, full=("Integrated neural", FULL)),
            columns,
        )
    ]


def table5(study: Study) -> list[Table]:
    dataset = study.choose(*corpora.UNION)
    domains = corpora.UNION_DOMAINS.items()
    columns = [column for test, title in domains for column in _attachment(dataset, title, test)]
    rows = _rows(study, columns, study.single_seeds, full=("Integrated neural", FULL))
    tests = "UD English PUD stands in for News, EWT's test file for Web, and Atis's for QTB."
    return [Table("alberti5", rows, columns, notes=[] if dataset.is_papers_own else [tests])]


def _one_change(
    study: Study, title: str, language: str, note: str, **ways: tuple[str, Design]
) -> Table:
    columns = _attachment(_languages(study)[language])
    rows = _rows(study, columns, study.seeds, **ways)
    first, second = rows
    return Table("", rows, columns, [(first, second)], [note], title)


def size_and_swap(study: Study) -> list[Table]:
    return [
        _one_change(
            *(study, "Network size, in German", "Ge", "The paper gains 0.98 LAS (section 3.1)."),
            large=("1024 units", Design(units=1024)),
            small=("200 units", Design(units=200)),
        ),
        _one_change(
            *(study, "Swap, in Czech", "Cz", "The paper gains 0.4 UAS and LAS (section 3.2)."),
            swap=("With swap", FULL),
            lifted=("Without swap", Design(swap=False)),
        ),
    ]


def both_papers(study: Study) -> list[Table]:
    """Not in either paper: their parsers on one test set, under He and Choi's scorer."""
    dataset, biaffine = study.choose(*corpora.WSJ), study.profile.corpora.trees["en"]
    columns = _attachment(dataset)
    transition = _rows(
        study,
        columns,
        study.single_seeds,
        full=("Transition", FULL),
        bert=("Transition + BERT", Design(designs.WITH_BERT)),
    )
    rows = {key: row._replace(suffix=AS_BIAFFINE) for key, row in transition.items()}
    notes = ["Every row is scored with `conllx` here, which leaves out other words than `ptb`."]
    if biaffine.is_papers_own != dataset.is_papers_own:
        notes.append("The biaffine rows of this profile need the Penn Treebank.")
        return [Table("", rows, columns, [("bert", "full")], notes)]
    for variant in VARIANTS:
        recipes = {dataset: Recipe("tree", biaffine, variant)}
        rows[variant.key] = Row(f"Biaffine {variant.title}", recipes, study.seeds)
    return [Table("", rows, columns, [("bert", "full"), ("plus_bert", "baseline")], notes)]
