"""Rewrite docs/results.md and its figures from the recorded `cpu` run.

To record that run, or go on with it: ./run_all.sh --profile cpu --results experiments/results
"""

from pathlib import Path

from elit_bert.reproduce.profiles import CPU
from elit_bert.reproduce.report.document import Paragraph, to_markdown
from elit_bert.reproduce.report.pages import build_report
from elit_bert.reproduce.study import Study
from elit_bert.storage.atomic import write_text

ROOT = Path(__file__).resolve().parent.parent
_ORIGIN = Paragraph(
    "`experiments/record_results.py` writes this page from the results in "
    "`experiments/results/cpu/`. [Reproducing the papers](reproducing.md#profiles) describes the "
    "profile, and [Fidelity](fidelity.md#the-cpu-profile) how it differs from the papers."
)


def render(root: Path) -> str:
    title, *rest = build_report(Study(CPU, root / "experiments" / "results"))
    return to_markdown([title, _ORIGIN, *rest], root / "docs")


if __name__ == "__main__":
    write_text(ROOT / "docs" / "results.md", render(ROOT))
