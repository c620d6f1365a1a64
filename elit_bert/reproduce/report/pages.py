"""The report and its appendix, made from stored results alone."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from elit_bert.reproduce.catalog import EXPERIMENTS, Experiment, select_experiments
from elit_bert.reproduce.report import summary
from elit_bert.reproduce.report.appendix import appendix_blocks
from elit_bert.reproduce.report.descriptions import describe_progress
from elit_bert.reproduce.report.document import Block, Heading, Paragraph, write_page
from elit_bert.reproduce.report.table_files import write_tables
from elit_bert.reproduce.report.text import Span, link, marked, strong
from elit_bert.reproduce.store import Job
from elit_bert.reproduce.study import Study

_HOW_TO_READ = (
    "Tables and figures are He and Choi's unless their title names Alberti et al. The Baseline has "
    "no BERT, `Baseline \\ BERT` has BERT in place of its word inputs, and `Baseline + BERT` has "
    "both. A score with ± is the mean over seeds and their sample standard deviation. A gain has "
    'its 95% interval in brackets. Columns and rows marked "Paper", and the rows of other authors, '
    "are published numbers. Where a corpus stands in for the paper's, compare the gains."
)


class Pages(NamedTuple):
    report: list[Block]
    appendix: list[Block]


def build_pages(
    study: Study, report: Path, appendix: Path, asked: Sequence[Experiment], on_tables: str
) -> Pages:
    """The paths are those of the Markdown files, which link to each other.

    `on_tables` is a sentence that says where the LaTeX and CSV files are.
    """
    profile, outcomes = study.profile, summary.judge_claims(study)
    shown = _experiments_to_show(study, asked)
    jobs = list(dict.fromkeys(job for experiment in shown for job in experiment.jobs(study)))
    opening: list[str | Span] = [
        f"These are the claims of {summary.HE_AND_CHOI} (H) and {summary.ALBERTI} (A), tested by "
        f"the {profile.name} profile, which runs {profile.summary}. Each figure is a gain in "
        "points, and ",
        link("one method", summary.METHOD_ANCHOR),
        " gives every interval and verdict. ",
        _progress(study, jobs),
    ]
    further: list[str | Span] = [
        "The ",
        link("appendix", appendix.name),
        " has every gap behind the verdicts, and every run. ",
        *marked(on_tables),
    ]
    blocks: list[Block] = [
        Heading(1, "Do the papers' findings hold?"),
        Paragraph(opening),
        *summary.verdict_blocks(outcomes),
        *([Paragraph(profile.caveat)] if profile.caveat else []),
        Paragraph(further),
        Heading(2, "Reading the tables"),
        Paragraph(marked(_HOW_TO_READ)),
        *(block for experiment in shown for block in experiment.blocks(study)),
        *summary.method_blocks(outcomes),
    ]
    details: list[Block] = [
        Heading(1, f"Appendix to the {profile.name} profile's report"),
        Paragraph(["This page holds the detail behind ", link("the report", report.name), "."]),
        *appendix_blocks(study, outcomes, jobs),
    ]
    return Pages(blocks, details)


def write_report(study: Study, asked: Sequence[Experiment]) -> Path:
    report, appendix = study.root / "report.md", study.root / "report-appendix.md"
    on_tables = f"Each table is also in `{study.profile.name}/tables/` as LaTeX and as CSV."
    pages = build_pages(study, report, appendix, asked, on_tables)
    write_page(pages.report, report)
    write_page(pages.appendix, appendix)
    write_tables([*pages.report, *pages.appendix], study.folder / "tables")
    return report


def _experiments_to_show(study: Study, asked: Sequence[Experiment]) -> list[Experiment]:
    """The profile's usual ones, those asked for, and any other that has all its runs."""
    wanted, shown = [*select_experiments(study.profile, None), *asked], []
    for experiment in EXPERIMENTS:
        has_exhibit = experiment.exhibit is None or study.path(experiment.key).exists()
        if experiment in wanted or (has_exhibit and all(map(study.result, experiment.jobs(study)))):
            shown.append(experiment)
    return shown


def _progress(study: Study, jobs: Sequence[Job]) -> Span:
    lacking = describe_progress(study, jobs)
    return strong(lacking) if lacking else Span(f"All {len(jobs)} runs have been made.")
