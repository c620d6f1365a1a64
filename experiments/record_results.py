"""Rewrite docs/results.md, its appendix, its figures and the README's anchors from the `cpu` runs.

    python experiments/record_results.py

It trains nothing and needs no corpus. To record more runs first:

    ./run_all.sh --profile cpu --results experiments/results
"""

import re
import shutil
from dataclasses import replace
from pathlib import Path

from elit_bert.reproduce import anchors
from elit_bert.reproduce.catalog import EXPERIMENTS
from elit_bert.reproduce.profiles import CPU
from elit_bert.reproduce.report.document import (
    Block,
    Heading,
    Notes,
    TextBlock,
    link,
    marked,
    to_markdown,
)
from elit_bert.reproduce.report.pages import build_pages
from elit_bert.reproduce.report.tables import explain_marks
from elit_bert.reproduce.study import Study
from elit_bert.storage.files import write_text

_README_TABLE = re.compile(r"(?<=<!-- anchors:start -->\n).*?(?=<!-- anchors:end -->)", re.DOTALL)
_ON_TABLES = (
    "`elit-bert reproduce --profile cpu --results experiments/results` makes the missing runs, and "
    "with `--report-only` it just writes each table as LaTeX and as CSV."
)
# Add to this list whenever a setting of a recorded run changes after its test score is known.
_CHANGED_AFTER_TESTS = (
    "The cpu profile as a whole replaced a smaller one that had been tested. That brought its word "
    "vectors, spelling in Chinese, predicted FEATS, and training until dev stops improving.",
    "The transition parsers' embedding sizes, dropout, rate decay, patience, and the perceptron's "
    "rate, batch and epochs were then chosen again, on dev files.",
    "The linear parser was given the CRF's log odds, and lost them again since the neural one had "
    "none. A2 and A6 to A8 moved to whole corpora. The perceptron now starts as the beam on the "
    "softmax, and is kept only if it beats that on dev.",
    "The transition anchors' checkpoint is chosen by the beam's dev score. With the greedy dev "
    "score, the first seed had tested at 60.03 in Tamil, 67.60 in Irish and 72.44 in Hungarian.",
    "The graph parsers' warm-up was added after some seeds had started badly. The NEWS runs have "
    "none.",
    "The anchors' inputs, such as characters, were chosen after a first try on some of their test "
    "files. Their dropout and length were then set on dev files.",
    "The parsers beside Stanford's were also tried with jackknifed training tags. That tested 0.5 "
    "to 1.3 lower, and they kept their gold training tags.",
    "Five biaffine anchors had missed their targets, by 0.2 to 3.1. All eight then got twice the "
    "steps and more dropout, and BERT's vectors were no longer standardized. The Latvian and "
    "Vietnamese dev files chose this.",
)
_CLOSING: list[Block] = [
    Heading(2, "What was chosen after seeing results"),
    TextBlock(
        "This method was chosen after the runs were seen. The first one asked every gap of a claim "
        "to hold, and left most claims open. These settings changed after test scores were seen:"
    ),
    Notes(_CHANGED_AFTER_TESTS),
    TextBlock(
        [
            *marked("`python experiments/record_results.py` writes this page from the results in "),
            *marked("`experiments/results/cpu/`. "),
            link("Reproducing the papers", "reproducing.md#profiles"),
            " describes the profile, and ",
            link("Fidelity", "fidelity.md#the-cpu-profile"),
            " how it differs from the papers.",
        ]
    ),
]


def _on_earlier_perceptron(study: Study) -> str:
    """Say how many of the neural transition parsers today's code would train differently."""
    jobs = (job for experiment in EXPERIMENTS for job in experiment.jobs(study))
    runs = [run for run in study.finished(jobs).values() if run.task == "transition"]
    neural = [run.config.transition for run in runs if run.config.transition.model == "neural"]
    # In the same change, `cpu` lost the log odds and `fast` got its temperature.
    earlier = sum(each.tagger_odds > 0 and each.temperature != "auto" for each in neural)
    if not earlier:
        return ""
    return (
        f"Of the {len(neural)} runs of the neural transition parser, {earlier} were made when its "
        "perceptron had another start and was kept even if dev fell. They can be compared with "
        "each other, but a new run may score higher or lower: on all of EWT, one integrated "
        "parser scored 1.2 LAS more with that start."
    )


def _record_anchors(study: Study, readme: Path) -> None:
    """Replace the table between the README's markers, and explain any marks in it."""
    table = anchors.grid(study, anchors.CPU_SIZE)
    blocks: list[Block] = [table, *map(TextBlock, explain_marks(table))]
    before, after = _README_TABLE.split(readme.read_text(encoding="utf-8"))
    write_text(readme, before + to_markdown(blocks, readme.parent) + after)


def record(root: Path) -> None:
    """Write the two pages and the README's table into that checkout."""
    study, docs = Study(CPU, root / "experiments" / "results"), root / "docs"
    report, appendix = docs / "results.md", docs / "results-appendix.md"
    study.profile = replace(CPU, caveat=_on_earlier_perceptron(study))
    # The figures of replaced results must not linger.
    shutil.rmtree(study.folder / "figures", ignore_errors=True)
    pages = build_pages(study, report, appendix, asked=(), on_tables=_ON_TABLES, in_brief=True)
    write_text(report, to_markdown([*pages.report, *_CLOSING], docs))
    write_text(appendix, to_markdown(pages.appendix, docs))
    _record_anchors(study, root / "README.md")


if __name__ == "__main__":
    record(Path(__file__).resolve().parent.parent)
