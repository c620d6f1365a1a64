"""Rewrite docs/results.md, its appendix and its figures from the recorded `cpu` run.

To record that run, or go on with it: ./run_all.sh --profile cpu --results experiments/results
"""

import shutil
from pathlib import Path

from elit_bert.reproduce.profiles import CPU
from elit_bert.reproduce.report.document import Paragraph, to_markdown
from elit_bert.reproduce.report.pages import build_pages
from elit_bert.reproduce.report.text import link, marked
from elit_bert.reproduce.study import Study
from elit_bert.storage.atomic import write_text

_ON_TABLES = (
    "`elit-bert reproduce --profile cpu --report-only --results experiments/results` writes each "
    "table as LaTeX and as CSV."
)
_ORIGIN = Paragraph(
    [
        *marked("`experiments/record_results.py` writes this page from the results in "),
        *marked("`experiments/results/cpu/`. "),
        link("Reproducing the papers", "reproducing.md#profiles"),
        " describes the profile, and ",
        link("Fidelity", "fidelity.md#the-cpu-profile"),
        " how it differs from the papers.",
    ]
)


def record(root: Path) -> None:
    study, docs = Study(CPU, root / "experiments" / "results"), root / "docs"
    report, appendix = docs / "results.md", docs / "results-appendix.md"
    # The figures of replaced results must not linger.
    shutil.rmtree(study.folder / "figures", ignore_errors=True)
    pages = build_pages(study, report, appendix, asked=(), on_tables=_ON_TABLES)
    write_text(report, to_markdown([*pages.report, _ORIGIN], docs))
    write_text(appendix, to_markdown(pages.appendix, docs))


if __name__ == "__main__":
    record(Path(__file__).resolve().parent.parent)
