"""Anchors: our models beside published systems of the same families, on the same open data.

They are not reproductions, since the systems are other people's. Our models' settings are
`ANCHOR_SETTINGS` in `profiles.py`.
"""

from collections.abc import Sequence
from statistics import mean
from typing import NamedTuple

from elit_bert.data.finder import CorpusFile
from elit_bert.reproduce.alberti import NEURAL
from elit_bert.reproduce.datasets import (
    BASELINE,
    IN_DOMAIN,
    PLUS_BERT,
    SYSTEM_OUTPUT,
    Dataset,
    Recipe,
    Variant,
    ud_files,
)
from elit_bert.reproduce.profiles import MULTILINGUAL
from elit_bert.reproduce.report.document import Block, Content, Grid, Notes, Text
from elit_bert.reproduce.report.tables import (
    explain_marks,
    plain_cell,
    score_cell,
    signed_cell,
    skip_reasons,
)
from elit_bert.reproduce.results import Job
from elit_bert.reproduce.statistics import Cell
from elit_bert.reproduce.study import Study

_OUTCOMES = {True: "met", False: "missed", None: ""}


def _treebank(key: str, title: str, stem: str, words: tuple[int, int]) -> Dataset:
    files = ud_files(key, stem)
    if key.startswith("ud20-"):
        files += ((SYSTEM_OUTPUT, CorpusFile(key, "stanford-official-output.conllu")),)
    return Dataset(key, title, key.split("-")[1], files, words, is_anchor=True)


TAMIL = _treebank("ud13-ta", "Tamil 1.3", "ta", (6_300, 3_300))
_IRISH = _treebank("ud13-ga", "Irish 1.3", "ga", (16_700, 7_000))
_HUNGARIAN_1 = _treebank("ud13-hu", "Hungarian 1.3", "hu", (33_000, 9_000))
_CHINESE = _treebank("ud13-zh", "Chinese 1.3", "zh", (99_000, 25_000))
_CZECH = _treebank("ud20-cs-cltt", "Czech CLTT 2.0", "cs_cltt", (16_500, 21_000))
HUNGARIAN_2 = _treebank("ud20-hu", "Hungarian 2.0", "hu", (20_000, 22_000))
_LATVIAN = _treebank("ud20-lv", "Latvian 2.0", "lv", (34_700, 20_000))
_VIETNAMESE = _treebank("ud26-vi", "Vietnamese 2.6", "vi_vtb", (20_000, 23_000))
AFRIKAANS = _treebank("ud26-af", "Afrikaans 2.6", "af_afribooms", (34_000, 15_000))


class AnchorFamily(NamedTuple):
    """One of our models, and the published system that it is compared with."""

    key: str  # for `--only`
    title: str
    task: str
    variant: Variant
    system: str
    metric: str
    tolerance: float  # how far below the published score ours may lie; fixed before any run
    published: dict[Dataset, float]  # the smallest training file first
    conditions: str


# tensorflow/models at 7dc3ba9, syntaxnet/universal.md
_PARSEY = AnchorFamily(
    "anchors-transition",
    "Transition parser",
    "transition",
    NEURAL,
    "Parsey's Cousins",
    "las",
    1.0,
    {TAMIL: 55.35, _IRISH: 66.29, _HUNGARIAN_1: 71.83, _CHINESE: 71.24},
    "Parsey's Cousins (Andor et al., 2016) and ours start from gold words, and predict their own "
    "tags and FEATS: they with networks, we with linear models. They train the whole network on "
    "the beam, and we only a last layer. Our LAS counts the labels' subtypes.",
)
# bplank/bilstm-aux at 8514ca3, README, column i20-h1
_PLANK = AnchorFamily(
    "anchors-tagger",
    "BiLSTM-CRF",
    "tagger",
    BASELINE,
    "Plank",
    "upos",
    0.5,
    {TAMIL: 84.51, _IRISH: 90.50, _HUNGARIAN_1: 93.84, _CHINESE: 93.13},
    "Plank's BiLSTM tagger reads words and characters, without pretrained vectors. So does ours, "
    "which adds affixes and a CRF.",
)
# The CoNLL 2017 shared task's scores, which `evaluate` gives for Stanford's own output too.
_STANFORD = AnchorFamily(
    "anchors-biaffine",
    "Biaffine Baseline",
    "tree",
    BASELINE,
    "Stanford 2017",
    "las",
    2.5,
    {_CZECH: 82.56, HUNGARIAN_2: 77.56, _LATVIAN: 74.01},
    "Stanford's parser (Dozat et al., 2017) starts from raw text. Ours trains on gold tags, and "
    "parses the sentences, words and tags of Stanford's official output. Both read characters, "
    "but only theirs has word2vec vectors.",
)
# ufal/udpipe, branch udpipe-2, docs/models_ud26.md
_UDPIPE = AnchorFamily(
    "anchors-bert",
    "Biaffine + BERT",
    "tree",
    PLUS_BERT,
    "UDPipe 2",
    "las",
    1.0,
    {_VIETNAMESE: 65.26, AFRIKAANS: 88.40},
    "UDPipe 2 and ours start from gold words, and read characters and the last four layers of "
    "uncased multilingual BERT. It tags and parses in one network; ours reads the jackknifed "
    "UPOS of a separate tagger.",
)
_STANFORD_WITH_BERT = _STANFORD._replace(
    key="anchors-biaffine-bert", title=_UDPIPE.title, variant=PLUS_BERT, tolerance=0.0
)


class Anchor(NamedTuple):
    """One row of the table: a family on one treebank."""

    family: AnchorFamily
    recipe: Recipe

    @property
    def published(self) -> float:
        return self.family.published[self.recipe.dataset]

    def cell(self, study: Study) -> Cell:
        """Return our score. At the `paper` preset's size it has only one seed."""
        seeds = study.single_seeds if self.recipe.preset == "paper" else study.seeds
        return Cell((self.recipe,), seeds, IN_DOMAIN, self.family.metric)

    def jobs(self, study: Study) -> list[Job]:
        """List the anchor's runs."""
        return [Job(self.recipe, seed) for seed in self.cell(study).seeds]


def _anchors(
    families: Sequence[AnchorFamily], preset: str, treebanks: int | None = None
) -> list[Anchor]:
    """List each family's anchors, on its smallest `treebanks` or on all."""
    anchors = []
    for family in families:
        transformer = MULTILINGUAL if family.variant.bert else None
        for dataset in list(family.published)[:treebanks]:
            recipe = Recipe(
                family.task, dataset, family.variant, transformer=transformer, preset=preset
            )
            anchors.append(Anchor(family, recipe))
    return anchors


CPU_SIZE = [
    *_anchors([_PARSEY], "fast"),
    *_anchors((_PLANK, _STANFORD, _STANFORD_WITH_BERT, _UDPIPE), "cpu"),
]
PAPER_SIZE = _anchors((_PARSEY, _PLANK, _STANFORD), "paper", treebanks=2)


class AnchorOutcome(NamedTuple):
    """An anchor's scores, and whether their mean is within its tolerance."""

    anchor: Anchor
    scores: list[float]  # of the seeds that have run
    difference: float | None  # our mean minus the published score
    is_met: bool | None


def outcomes(study: Study, anchors: Sequence[Anchor]) -> list[AnchorOutcome]:
    """Compare each anchor's mean, rounded as it is shown, with the published score."""
    found = []
    for anchor in anchors:
        if scores := anchor.cell(study).scores(study):
            difference = round(round(mean(scores), 2) - anchor.published, 2)
            found.append(
                AnchorOutcome(anchor, scores, difference, difference >= -anchor.family.tolerance)
            )
        else:
            found.append(AnchorOutcome(anchor, [], None, None))
    return found


def with_changed_rows(study: Study, anchors: Sequence[Anchor]) -> list[Anchor]:
    """Add a copy with the user's settings below each anchor that they change."""
    rows = []
    for anchor in anchors:
        rows.append(anchor)
        if changed := study.changed_recipe(anchor.recipe):
            rows.append(anchor._replace(recipe=changed))
    return rows


def grid(study: Study, anchors: Sequence[Anchor], name: str = "anchors") -> Grid:
    """Build the table of our and the published scores. A trial profile shows no tolerances."""
    header = ["Our model", "UD treebank", "Score", "Ours", "Published", "By", "Difference"]
    is_judged = not study.profile.is_trial
    rows = []
    for anchor, _, difference, is_met in outcomes(study, anchors):
        family, recipe = anchor
        row: list[Content] = [
            recipe.titled(family.title),
            recipe.dataset.title,
            family.metric.upper(),
            score_cell(study, anchor.cell(study)),
            plain_cell(anchor.published),
            family.system,
            signed_cell(difference),
        ]
        if is_judged:
            row += [signed_cell(-family.tolerance), _OUTCOMES[is_met]]
        rows.append(row)
    caption = "Our models beside published systems, on the same data"
    header += ["Allowed", "Target"] if is_judged else []
    data = "Both scores of a row are on the whole test file of the release that it names."
    conditions = list(dict.fromkeys(anchor.family.conditions for anchor in anchors))
    return Grid(name, caption, header, rows, data=data, notes=conditions)


def table_blocks(
    study: Study, anchors: Sequence[Anchor], name: str, with_conditions: bool
) -> list[Block]:
    """Lay out the table, with notes on its marks, on skipped runs and on how the systems differ."""
    table = grid(study, anchors, name)
    notes: list[Text] = [*explain_marks(table)]
    notes += skip_reasons(study, (job for anchor in anchors for job in anchor.jobs(study)))
    if with_conditions:
        notes += table.notes
    return [table, Notes(notes)] if notes else [table]
