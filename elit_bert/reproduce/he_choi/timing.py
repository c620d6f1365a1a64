"""Table 14, the time that training took."""

from collections.abc import Sequence
from statistics import mean

from elit_bert.reproduce.datasets import NEWS, TEXT
from elit_bert.reproduce.he_choi.sections import NOT_RUN, skip_reasons
from elit_bert.reproduce.profiles import Profile
from elit_bert.reproduce.published import published
from elit_bert.reproduce.recipes import PLUS_BERT, Recipe
from elit_bert.reproduce.report.descriptions import (
    describe_data,
    describe_model,
    describe_seeds,
    duration,
)
from elit_bert.reproduce.report.document import Block, Grid, Notes
from elit_bert.reproduce.store import Job
from elit_bert.reproduce.study import Study


def timed_recipes(profile: Profile) -> list[Recipe]:
    corpora = profile.corpora
    groups = {
        "tagger": corpora.tagging.values(),
        "tree": corpora.trees.values(),
        "graph": [*corpora.graphs.values(), NEWS, TEXT],
    }
    return [Recipe(task, d, PLUS_BERT) for task, datasets in groups.items() for d in datasets]


def paper_row(recipe: Recipe) -> tuple[str, float]:
    row = published("14").row(f"{recipe.task}-{recipe.dataset.language}")
    assert row
    return row.model, row.scores[0]


def table14(study: Study, jobs: Sequence[Job]) -> list[Block]:
    rows = []
    for recipe in timed_recipes(study.profile):
        time, run = NOT_RUN, ""
        if by_seed := study.results(recipe, study.seeds):
            result, *_ = results = list(by_seed.values())
            time = duration(mean(each.seconds for each in results))
            described = [describe_data(result, recipe.dataset), describe_model(result)]
            machines = dict.fromkeys(each.hardware for each in results)
            run = "; ".join([*described, describe_seeds(by_seed), *machines])
        corpus, hours = paper_row(recipe)
        rows.append(
            [f"{recipe.task}, {recipe.dataset.title}", time, f"{hours:g} h ({corpus})", run]
        )
    notes = [
        *skip_reasons(study, (job.name for job in jobs)),
        "One Baseline + BERT model, with its dev scoring but without the embedding before it.",
        f"The paper's hardware: {published('14').corpus}.",
    ]
    return [Grid(["Model", "Time", "Paper", "Run"], rows, has_remarks=True), Notes(notes)]
