"""Run what a comparison lacks, renewing its report after each run."""

import logging
from collections.abc import Callable
from pathlib import Path

from elit_bert.errors import InputError
from elit_bert.parallel.cluster import Cluster
from elit_bert.reproduce.comparison.page import REPORT_FILE, Page
from elit_bert.reproduce.comparison.runner import RESULTS_FOLDER, ComparisonRunner
from elit_bert.reproduce.report.document import to_text
from elit_bert.reproduce.running.remote import run_on_workers

log = logging.getLogger(__name__)


def claim_folder(out: Path, force: bool) -> None:
    """The report's files have common names, so they must not replace a stranger's."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; --out names a folder")
    marker = out / RESULTS_FOLDER / ".compare"
    if not (force or marker.exists()) and (taken := Page.files_in(out)):
        raise InputError(
            f"{taken[0]} is not from a comparison; choose another --out, or pass --force to "
            "replace it"
        )
    marker.parent.mkdir(parents=True, exist_ok=True)
    marker.touch()


def run_comparison(
    runner: ComparisonRunner,
    cluster: Cluster | None,
    device: str,
    force: bool,
    show: Callable[[str], object] | None,
) -> Page:
    jobs, page = runner.plan.jobs, Page(runner.plan, runner.store)
    # A result of other settings or data must not reach the report while its run is waiting.
    for job in jobs:
        if force or not runner.is_done(job):
            runner.discard(job, with_model=force)
    page.write()
    if cluster:
        run_on_workers(cluster, runner, jobs, device)
    for job in jobs:
        was_done = runner.is_done(job)
        runner.run(job)
        if not was_done:
            page.write()
    page.write()
    if show:
        show(to_text(page.summary()))
    log.info("wrote %s, with its tables as CSV and LaTeX", runner.store.root / REPORT_FILE)
    return page
