"""The whole report, made from stored results alone."""

from collections.abc import Sequence
from pathlib import Path

from elit_bert.reproduce.alberti import claims as alberti_claims
from elit_bert.reproduce.catalog import EXPERIMENTS, Experiment, select_experiments
from elit_bert.reproduce.he_choi import claims
from elit_bert.reproduce.report.document import (
    Block,
    Grid,
    Heading,
    Notes,
    Paragraph,
    to_html,
    to_markdown,
)
from elit_bert.reproduce.study import Study
from elit_bert.reproduce.verdicts import RULES, Judged, verdict
from elit_bert.scoring.significance import RESAMPLES
from elit_bert.storage.atomic import write_text

_HOW_TO_READ = (
    "Tables and figures are He and Choi's unless their title names Alberti et al. "
    "`Baseline \\ BERT` replaces the word inputs with BERT, and `Baseline + BERT` has both. "
    'Columns and rows marked "Paper" are the published numbers. A score with ± is the mean over '
    "seeds and their sample standard deviation. Each gain has a paired bootstrap test over the "
    f"test sentences ({RESAMPLES:,} resamples, two-sided, so p is never below 0.001). "
    "The report ends with the papers' claims."
)


def build_report(study: Study, asked: Sequence[Experiment] = ()) -> list[Block]:
    """The profile's usual experiments, those asked for, and any other that has all its runs."""
    profile = study.profile
    shown = [*select_experiments(profile, None), *asked]
    blocks: list[Block] = [
        Heading(1, _title(study)),
        Paragraph(f"This profile runs {profile.summary}."),
        Paragraph(_HOW_TO_READ),
    ]
    for experiment in EXPERIMENTS:
        has_exhibit = experiment.exhibit is None or study.path(experiment.key).exists()
        if experiment in shown or (has_exhibit and all(map(study.result, experiment.jobs(study)))):
            blocks += experiment.blocks(study)
    return [*blocks, *claim_blocks(study)]


def claim_blocks(study: Study) -> list[Block]:
    """The evidence for each claim, then all verdicts."""
    blocks: list[Block] = [Heading(2, "The papers' claims"), Paragraph(RULES)]
    papers: dict[str, Sequence[Judged]] = {
        "He and Choi": claims.list_claims(study),
        "Alberti et al.": alberti_claims.list_claims(study),
    }
    verdicts = []
    for paper, listed in papers.items():
        for claim in listed:
            evidence = list(claim.evidence(study))
            verdicts.append([paper, claim.statement, f"**{verdict(evidence)}**"])
            if any(piece.verdict for piece in evidence):
                blocks.append(Paragraph(f"**{claim.statement}.** The gap is {claim.measure}."))
                blocks.append(Notes([piece.text for piece in evidence]))
            else:
                verdicts[-1][-1] += " (not measured)"
    caveat = [Paragraph(study.profile.caveat)] if study.profile.caveat else []
    return [*blocks, Heading(3, "Verdicts"), *caveat, Grid(["Paper", "Claim", "Verdict"], verdicts)]


def write_report(study: Study, asked: Sequence[Experiment]) -> tuple[Path, Path]:
    blocks = build_report(study, asked)
    markdown, page = study.root / "report.md", study.root / "report.html"
    write_text(markdown, to_markdown(blocks, study.root))
    write_text(page, to_html(blocks, _title(study)))
    return markdown, page


def _title(study: Study) -> str:
    return f"He and Choi, and Alberti et al., reproduced: the {study.profile.name} profile"
