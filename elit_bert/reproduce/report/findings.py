"""What a study found: the verdicts on the claims, five sentences of summary, and an overview.

Every figure and verdict is computed from the stored results, so they change when runs arrive.
"""

from collections.abc import Mapping, Sequence

from elit_bert.reproduce import alberti, anchors, figures, he_choi
from elit_bert.reproduce.datasets import BASELINE, BERT_ONLY, PLUS_BERT, VARIANTS
from elit_bert.reproduce.profiles import PAPER
from elit_bert.reproduce.report.document import (
    Block,
    Content,
    Grid,
    Heading,
    Text,
    TextBlock,
    as_plain,
    marked,
    strong,
)
from elit_bert.reproduce.report.tables import (
    describe_corpora,
    explain_marks,
    gap_cell,
    in_words,
    score_cell,
    signed_cell,
)
from elit_bert.reproduce.results import ON_SOFTMAX
from elit_bert.reproduce.statistics import (
    CONFIRMED,
    CONTRADICTED,
    EQUAL_WITHIN,
    MIN_SEEDS,
    NOT_TESTED,
    UNDECIDED,
    Caveat,
    Outcome,
    Term,
    averaged,
    difference,
    is_small,
    judge,
    measure_difference,
)
from elit_bert.reproduce.study import Study

HE_AND_CHOI, ALBERTI = "He and Choi", "Alberti et al."
METHOD_TITLE, METHOD_ANCHOR = "How the verdicts are reached", "#how-the-verdicts-are-reached"
_TOO_SMALL = "too small to detect the paper's effect"
_PAPERS_DATA = "the Penn treebanks, SemEval-2015, SemEval-2016 and CoNLL 2009"
INTERVALS = (
    "A gain is the difference between two rows' means, as they are shown. Its 95% interval covers "
    "both the seeds and the test sample. The variance of each row's mean over its seeds is added "
    "to the variance of the difference over test sentences, which are paired. Student's t then "
    "gives the interval and a two-sided p, with the degrees of freedom of Welch and "
    "Satterthwaite. Nothing is corrected for the number of comparisons."
)
_RULES = (
    "Each claim is decided by one headline gap: the mean of the gaps that it is about. Such a mean "
    "speaks for these languages and corpora together, and not for each of them. A gap counts only "
    "if each of its models has three seeds whose dev scores had stopped rising.",
    "A claim is **confirmed** if the whole interval lies on the side of zero that the paper "
    "claims, **contradicted** if it lies on the other side, and otherwise **undecided**. Where the "
    f"paper claims that a gap is small, the interval must lie within {EQUAL_WITHIN} points of zero "
    "to confirm that, and beyond to contradict it. A claim is **not tested** if no gap counts, or "
    "if the comparison is unfair. Runs are too small to detect the paper's effect if our "
    "interval includes it, and would leave the claim undecided even if it were centred on it.",
)

Outcomes = Mapping[str, Sequence[Outcome]]  # by paper

Numbered = Sequence[tuple[str, Outcome]]

_TASKS = {"tagger": "tagging accuracy", "tree": "syntax, LAS", "graph": "semantics, LF"}


def judge_claims(study: Study) -> Outcomes:
    """Judge every claim of both papers."""
    papers = {HE_AND_CHOI: he_choi.list_claims(study), ALBERTI: alberti.list_claims(study)}
    return {paper: [judge(study, claim) for claim in claims] for paper, claims in papers.items()}


def numbered(outcomes: Outcomes) -> list[tuple[str, Outcome]]:
    """Number the claims: H1 is He and Choi's first, and A1 that of Alberti et al."""
    return [
        (f"{paper[0]}{number}", outcome)
        for paper, listed in outcomes.items()
        for number, outcome in enumerate(listed, start=1)
    ]


def describe_claims_data(outcomes: Outcomes) -> str:
    """Write the note on the data of a table of claims."""
    ours = describe_corpora(run for _, outcome in numbered(outcomes) for run in outcome.runs)
    return f"{ours} The papers' gains are on {_PAPERS_DATA}."


def verdict_blocks(outcomes: Outcomes) -> list[Block]:
    """Lay out each claim with the paper's gain, ours, and the verdicts on direction and size."""
    rows: list[list[Content]] = []
    for number, outcome in numbered(outcomes):
        figures = [signed_cell(outcome.published, "n/a"), gap_cell(outcome.gap)]
        size = f"{outcome.size} ours" if outcome.size else ""
        rows.append([number, outcome.claim.statement, *figures, _direction(outcome), size])
    header = ["No.", "Claim", "Paper", "Ours (95% interval)", "Direction", "Paper's gain is"]
    caption = f"The claims of {HE_AND_CHOI} (H) and {ALBERTI} (A), with the gain in points"
    notes = _on_stand_ins(outcomes)
    grid = Grid("verdicts", caption, header, rows, describe_claims_data(outcomes), notes)
    legend = " ".join([*explain_marks(grid), *notes])
    return [grid, TextBlock(legend)] if legend else [grid]


def _direction(outcome: Outcome) -> Text:
    if outcome.direction == NOT_TESTED:
        return f"{NOT_TESTED}: {outcome.obstacle}"
    counted, remarks = outcome.counted, []
    if outcome.is_underpowered:
        remarks.append(f"runs {_TOO_SMALL}")
    elif outcome.direction == UNDECIDED and outcome.claim.rule is is_small:
        remarks.append(f"the interval crosses the limit of {EQUAL_WITHIN}")
    if len(counted) < len(outcome.evidence):
        remarks.append(f"from {len(counted)} of its {len(outcome.evidence)} gaps")
    alone = [outcome.claim.rule(each.gap) for each in counted if each.gap]
    if outcome.direction == CONFIRMED and CONTRADICTED in alone:  # The mean would hide it.
        remarks.append(f"contradicted in {alone.count(CONTRADICTED)} of {len(alone)} gaps")
    return [strong(outcome.direction), f" ({'; '.join(remarks)})" if remarks else ""]


def _on_stand_ins(outcomes: Outcomes) -> list[str]:
    tested = {n: each for n, each in numbered(outcomes) if each.direction != NOT_TESTED}
    stand_ins = [number for number, outcome in tested.items() if not outcome.is_on_papers_data]
    if not stand_ins:
        return []
    which = "every claim" if len(stand_ins) == len(tested) else in_words(stand_ins)
    return [
        f"Our figure for {which} comes from a stand-in: an open corpus in place of the paper's, or "
        "only a part of the paper's. It says whether the finding carries over, and not whether the "
        "paper's own numbers are right."
    ]


def method_blocks() -> list[Block]:
    """Lay out the section that says how the verdicts are reached."""
    rules = (TextBlock(marked(rule)) for rule in _RULES)
    return [Heading(2, METHOD_TITLE), TextBlock(INTERVALS), *rules]


def list_findings(study: Study, outcomes: Outcomes) -> list[str]:
    """Write a sentence each on the anchors, BERT's gain, and the other claims by their verdict."""

    def with_direction(direction: str) -> Numbered:
        return [pair for pair in numbered(outcomes) if pair[1].direction == direction]

    confirmed = with_direction(CONFIRMED)
    return [
        _anchors(study),
        _bert_gains([pair for pair in confirmed if pair[1].claim.bert_gain_in]),
        _confirmed([pair for pair in confirmed if not pair[1].claim.bert_gain_in]),
        _contradicted(with_direction(CONTRADICTED)),
        _open_questions(with_direction(UNDECIDED), with_direction(NOT_TESTED)),
    ]


def _anchors(study: Study) -> str:
    run = [each for each in anchors.outcomes(study, anchors.CPU_SIZE) if each.scores]
    if not run:
        return "No anchor has been run yet, so no score here is on the data of a published one."
    misses = [
        f"{anchor.family.system} in {anchor.recipe.dataset.title} by {-difference:.2f}"
        + " with BERT" * anchor.family.variant.bert
        for anchor, _, difference, is_met in run
        if difference is not None and not is_met
    ]
    total = len(anchors.CPU_SIZE)
    among = (
        f"{total} anchors" if len(run) == total else f"{len(run)} anchors run so far, of {total}"
    )
    if few_seeds := sum(len(each.scores) < MIN_SEEDS for each in run):
        among += f" ({few_seeds} with fewer than three seeds)"
    text = (
        "On the same data as published systems, our models come within the allowed distance of "
        f"the published score, or pass it, in {len(run) - len(misses)} of the {among}"
    )
    return f"{text}; they miss {in_words(misses)}." if misses else f"{text}."


def _bert_gains(outcomes: Numbered) -> str:
    gains = []
    for number, outcome in outcomes:
        assert outcome.gap and outcome.published is not None
        corpora = in_words(list(dict.fromkeys(run.data.title for run in outcome.runs)))
        gains.append(
            f"{outcome.gap.value:.2f} {outcome.claim.bert_gain_in} on {corpora} "
            f"({number}; the paper has {outcome.published:.2f})"
        )
    if not gains:
        return "The runs do not show that BERT helps parsing or Chinese tagging."
    return f"On average over He and Choi's two ways to use it, BERT adds {_in_clauses(gains)}."


def _confirmed(outcomes: Numbered) -> str:
    if not outcomes:
        return "No other claim of the papers is confirmed."
    clauses = [f"that {_statement(outcome)} ({number})" for number, outcome in outcomes]
    return f"The runs confirm {_in_clauses(clauses)}."


def _contradicted(outcomes: Numbered) -> str:
    if not outcomes:
        return "The runs contradict no claim."
    clauses = [
        f"that {_statement(outcome)} ({number}; our gap is {outcome.gap.value:+.2f})"
        for number, outcome in outcomes
        if outcome.gap
    ]
    return f"The runs contradict the claim{'s' * (len(clauses) > 1)} {_in_clauses(clauses)}."


def _open_questions(undecided: Numbered, untested: Numbered) -> str:
    text = f"{_claims_are(len(undecided)).capitalize()} undecided"
    if too_small := sum(outcome.is_underpowered for _, outcome in undecided):
        text += f", {too_small} of them from runs {_TOO_SMALL}"
    return f"{text}, and {_claims_are(len(untested))} not tested."


def _claims_are(count: int) -> str:
    return f"{count} claims are" if count > 1 else f"{count or 'no'} claim is"


def _statement(outcome: Outcome) -> str:
    """Return the claim as it is written in the middle of a sentence."""
    text = outcome.claim.statement
    return text if text.startswith("BERT") else text[0].lower() + text[1:]


def _in_clauses(clauses: Sequence[str]) -> str:
    """Join with semicolons, since a clause may have commas and an "and" of its own."""
    *others, last = clauses
    return f"{'; '.join(others)}; and {last}" if others else last


def overview_blocks(study: Study) -> list[Block]:
    """Lay out both papers' main tables in brief, for a report whose appendix has them in full."""
    return [
        Heading(2, "He and Choi's main tables"),
        *_he_and_choi(study),
        Heading(2, "Alberti et al.'s main table"),
        *_alberti(study),
    ]


def _he_and_choi(study: Study) -> list[Block]:
    """Give each of Tables 3 to 6 a row, with its main score."""
    english, chinese, *_ = he_choi.table3(study)
    main = [
        english,
        chinese,
        *he_choi.table4(study),
        *he_choi.table5(study),
        *he_choi.table6(study),
    ]
    rows: list[list[Content]] = []
    for table in main:
        column = table.gain_in
        assert column
        runs = study.finished(table.jobs()).values()
        sizes = dict.fromkeys(f"{run.data.title} ({run.data.train:,})" for run in runs)
        data = ", ".join(sizes or (dataset.title for dataset in column.datasets))
        task = _TASKS[next(table.jobs()).recipe.task]
        scores = [score_cell(study, table.rows[each.key].cell(column)) for each in VARIANTS]
        pair = (PLUS_BERT.key, BASELINE.key, column)
        gains = [gap_cell(measure_difference(study, table.gain(*pair)))]
        gains.append(signed_cell(table.published_gain(*pair)))
        rows.append([f"{table.title.removeprefix('Table ')}: {task}", data, *scores, *gains])
    header = ["Table", "Our data (training sentences)", *(each.title for each in VARIANTS)]
    data = describe_corpora(study.finished(job for t in main for job in t.jobs()).values())
    grid = Grid("overview", "Tables 3 to 6", [*header, "Gain", "Paper's gain"], rows, data)
    text = (
        "A score is the mean ± the standard deviation over seeds. The gain is that of Baseline + "
        "BERT over the Baseline. Small corpora favour BERT."
    )
    if study.profile.flair != PAPER.flair:
        text += " So does Table 3a's Baseline, whose Flair is far weaker than the paper's."
    blocks: list[Block] = [TextBlock(" ".join([*explain_marks(grid), text])), grid]
    if lead := _unlabelled_lead(study):
        text = (
            "Enhanced UD's labels often name a word, which favours + BERT in H4. Without labels, "
            f"it leads by {lead}."
        )
        blocks.append(TextBlock(text))
    if attention := figures.compare_attention(study, figures.attention_jobs(study, ("en", "zh"))):
        opening = "Figure 3 shows how much attention a tagger gives to the word that it tags."
        blocks.append(TextBlock(" ".join([opening, *attention])))
    return blocks


def _unlabelled_lead(study: Study) -> str | None:
    """Write the UF of + BERT minus that of \\ BERT in Table 5, if it was run on the stand-in."""
    if study.profile.corpora.ablation.is_papers_own:
        return None
    gaps = [
        table.gain(PLUS_BERT.key, BERT_ONLY.key, column._replace(metric="uf"))
        for table in he_choi.table5(study)
        for column in table.columns
    ]
    return _mean_gap(study, gaps)


def _alberti(study: Study) -> list[Block]:
    """Give our rows of Table 3, in LAS."""
    table, _ = alberti.table3(study)
    rows: list[list[Content]] = [
        [row.title, *(score_cell(study, row.cell(column)) for column in table.columns)]
        for row in table.rows.values()
    ]
    data = describe_corpora(study.finished(table.jobs()).values())
    header = ["Model", *(column.title for column in table.columns)]
    grid = Grid("overview-alberti", table.title, header, rows, data)
    text = "This is Table 3, in LAS. An integrated parser also chooses the tags."
    limits = [study.profile.sizes_of(dataset).train_words for dataset in table.datasets]
    if all(limits):
        text += (
            f" Each language has at most {max(filter(None, limits)):,} training words, here and in "
            "Table 1. That favours the linear parser and the small network."
        )
    blocks: list[Block] = [TextBlock(" ".join([text, data, *explain_marks(grid)])), grid]
    (ablation,) = alberti.table1(study)
    plain, linear = ablation.rows["plain"], table.rows["linear"]
    if lead := _mean_gap(study, [difference(plain.cell(c), linear.cell(c)) for c in table.columns]):
        text = (
            "Only the neural rows have morphology and the k best tags. Without "
            f"them, the pipelined neural parser's mean lead over the linear one is {lead}."
        )
        blocks.append(TextBlock(text))
    return [*blocks, TextBlock(_on_whole_corpora(study))]


def _on_whole_corpora(study: Study) -> str:
    """Say what the network and its perceptron add on the two corpora that no profile cuts."""
    parsers, _, *controls = alberti.whole_corpora(study)
    leads = [parsers.gain("integrated", "integrated_linear", c) for c in parsers.columns]
    lead = _mean_gap(study, leads)
    pipelined, integrated = (
        _mean_gap(
            study, [table.gain(key, key + ON_SOFTMAX, table.columns[-1]) for table in controls]
        )
        for key in ("pipelined", "integrated")
    )
    if not (lead and pipelined and integrated):
        return "The control for the structured perceptron, a beam on the softmax, lacks its runs."
    return (
        "On the whole Chinese and English corpora, the integrated neural parser's mean lead over "
        f"the linear one is {lead}. There, over a beam on the softmax, the structured perceptron "
        f"gains {pipelined} when pipelined, and {integrated} when integrated."
    )


def _mean_gap(study: Study, gaps: Sequence[Sequence[Term]]) -> str | None:
    """Write the mean of these gaps with its interval, or return None if a run is missing."""
    gap = measure_difference(study, averaged(gaps))
    if gap is None:
        return None
    text = as_plain(gap_cell(gap._replace(caveats=set(), covers_seeds=True)))
    if gap.low == gap.high == 0:  # Both sides gave the same output: dev never kept the perceptron.
        text = "nothing"
    # A sentence has no notes below it, so its caveats are words, and not marks.
    caveats = "; ".join(caveat.value for caveat in Caveat if caveat in gap.caveats)
    return f"{text} ({caveats})" if caveats else text
