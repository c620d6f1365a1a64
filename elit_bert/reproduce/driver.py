"""Run a profile's tables from start to report."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from elit_bert.errors import UnavailableError
from elit_bert.reproduce.corpora import CorpusFinder
from elit_bert.reproduce.datasets import Dataset, Splits, load_splits
from elit_bert.reproduce.profiles import PROFILES, Profile
from elit_bert.reproduce.report import NO_EVIDENCE, build_section
from elit_bert.reproduce.runner import Run
from elit_bert.reproduce.tables import TABLES, VARIANTS, Part, Table, Variant, select_tables
from elit_bert.storage.atomic import write_text

log = logging.getLogger(__name__)

_INTRODUCTION = """# He and Choi, reproduced: the `{profile}` profile

`Baseline \\ BERT` replaces the word inputs with BERT, and `Baseline + BERT` has both. Columns
headed "Paper" are the published numbers. Each run's settings, scores, model and output are
in `runs/`.
"""


class Plan:
    """The chosen tables with their data."""

    def __init__(
        self, profile: Profile, only: Sequence[str] | None, results: Path, finder: CorpusFinder
    ) -> None:
        self.profile, self.results, self.tables = profile, results, select_tables(only)
        datasets = dict.fromkeys(part.dataset for table in self.tables for part in table.parts)
        self.splits: dict[Dataset, Splits] = {
            d: load_splits(d, profile.sizes, finder) for d in datasets
        }

    @property
    def missing_corpora(self) -> str:
        return ", ".join(
            dict.fromkeys(d.title for d, splits in self.splits.items() if splits.is_sample)
        )

    def runs(self, table: Table, part: Part) -> dict[Variant, list[Run]]:
        shared = (table.task, part.dataset, self.splits[part.dataset], part.scorer)
        return {
            variant: [
                Run(*shared, variant, seed, self.profile, self.results)
                for seed in self.profile.seeds
            ]
            for variant in VARIANTS
        }

    def distinct_runs(self, table: Table) -> list[Run]:
        """Parts that differ only in their test set share their runs."""
        every = (
            run for part in table.parts for runs in self.runs(table, part).values() for run in runs
        )
        return list({run.folder: run for run in every}.values())


def describe_plan(profile: str, only: Sequence[str] | None, results: Path) -> str:
    plan = Plan(PROFILES[profile], only, results, CorpusFinder(may_download=False))
    lines = []
    if plan.missing_corpora:
        lines.append(f"To be downloaded (failing that, the sample is used): {plan.missing_corpora}")
    for table in plan.tables:
        lines.append(table.title)
        for part in table.parts:
            for variant, runs in plan.runs(table, part).items():
                state = "done" if all(run.stored_result() for run in runs) else "to run"
                steps = runs[0].config.training.steps
                lines.append(
                    f"  {state:<7}{part.test}: {variant.title}, {len(runs)} x {steps} steps"
                )
    return "\n".join(lines)


def run_profile(
    profile: str,
    only: Sequence[str] | None,
    results: Path,
    device: str,
    show: Callable[[str], object],
) -> None:
    """Run what is not finished, pass each table to `show`, and write `report.md`."""
    plan = Plan(PROFILES[profile], only, results, CorpusFinder())
    if plan.missing_corpora:
        log.warning(
            "not in ELIT_BERT_DATA and not downloadable: %s. Using the sample instead. %s",
            *(plan.missing_corpora, NO_EVIDENCE),
        )
    unavailable: dict[str, str] = {}  # the reason, by encoder
    for table in plan.tables:
        for run in plan.distinct_runs(table):
            _execute(run, table, device, unavailable)
        sections = [build_section(table, part, plan.runs(table, part)) for part in table.parts]
        show("\n".join([f"\n{table.title}\n", *(section.text() for section in sections)]))
        markdown = "\n".join([f"## {table.title}\n", *(section.markdown() for section in sections)])
        write_text(results / profile / f"{table.key}.md", markdown)
        _write_report(profile, results)
    log.info("wrote %s", results / "report.md")
    if unavailable:
        raise UnavailableError(f"the BERT rows were not run: {'; '.join(unavailable.values())}")


def _execute(run: Run, table: Table, device: str, unavailable: dict[str, str]) -> None:
    name = f"{table.key}, {run.splits.title}, {run.variant.title}, seed {run.seed}"
    if run.stored_result():
        log.info("%s: finished earlier, skipped", name)
    elif (encoder := run.config.inputs.bert) not in unavailable:
        log.info("== %s", name)
        try:
            run.execute(device)
        except UnavailableError as error:
            log.warning("%s", error)
            unavailable[encoder] = str(error)


def _write_report(profile: str, results: Path) -> None:
    """Gather every table there is, so that running one table keeps the others."""
    paths = (results / profile / f"{table.key}.md" for table in TABLES)
    tables = [path.read_text(encoding="utf-8") for path in paths if path.exists()]
    write_text(results / "report.md", "\n".join([_INTRODUCTION.format(profile=profile), *tables]))
