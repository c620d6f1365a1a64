"""What Figures 3, 4 and 6 show. It takes the models to make, so it is stored beside the results."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np
from pydantic import BaseModel

from elit_bert.corpus.sentence import Sentence, Token
from elit_bert.reproduce.datasets import IN_DOMAIN, Splits
from elit_bert.reproduce.recipes import BASELINE, BERT_ONLY, Recipe
from elit_bert.reproduce.results import Result, Stored, read_stored
from elit_bert.reproduce.running.runner import Runner
from elit_bert.reproduce.store import Job, Store
from elit_bert.reproduce.study import Study
from elit_bert.storage.cache import digest

if TYPE_CHECKING:
    from elit_bert.models.model import Model
    from elit_bert.models.network_model import NetworkModel

AVERAGED_LENGTH = 30
# The sentences of the paper's Figures 4 and 6. The English tags and lemmas are model-labelled.
CHINESE_EXAMPLE = (
    "向",
    "伊朗",
    "出口",
    "年",
    "产",
    "二十万",
    "吨",
    "纯",
    "碱",
    "成套",
    "设备",
    "。",
)
_ENGLISH_EXAMPLE = (
    "Share/share/NN earnings/earnings/NNS are/be/VBP reported/report/VBN on/on/IN a/a/DT "
    "fully/fully/RB diluted/dilute/VBN basis/basis/NN ,/,/, by/by/IN company/company/NN "
    "tradition/tradition/NN ././."
)


class Panel(BaseModel):
    words: list[str] = []
    tags: list[str] = []
    edges: list[tuple[int, int, str]] = []  # head, dependent, label
    weights: list[list[float]] = []  # [word, word attended to]
    sentences: int = 1  # that the weights are the mean of


class Exhibit(Stored):
    panels: dict[str, Panel]  # by job name

    def is_made_from(self, results: Iterable[Result]) -> bool:
        return self.fingerprint == digest([result.fingerprint for result in results])


Maker = Callable[["Model", Splits], Panel]


def attention_jobs(study: Study, languages: Sequence[str]) -> list[Job]:
    profile, jobs = study.profile, []
    for language in languages:
        for variant in (BASELINE, BERT_ONLY):
            recipe = Recipe("tagger", profile.corpora.tagging[language], variant, study.has_subset)
            config = profile.config(recipe, 1)
            changes: dict[str, object] = {"encoder.attention_size": 2 * config.encoder.size}
            if config.inputs.flair_forward != "none":  # The paper's run reads Flair alone.
                changes |= {"inputs.words": False, "inputs.vectors": "none"}
            jobs.append(Job(recipe.changed("attention", changes), study.seeds[0]))
    return jobs


def average_attention(model: "Model", splits: Splits) -> Panel:
    """Over the test sentences of 30 words, or of the nearest length that there is."""
    test = splits.parts[IN_DOMAIN]
    length = min(Counter(map(len, test)), key=lambda n: (abs(n - AVERAGED_LENGTH), n))
    chosen = [Sentence.from_forms(s.forms) for s in test if len(s) == length]
    weights = np.mean([_attention(model, sentence) for sentence in chosen], axis=0)
    return Panel(weights=_rounded(weights), sentences=len(chosen))


def chinese_example(train: Iterable[Sentence]) -> list[str]:
    """UD Chinese GSD 1.4 has ASCII punctuation, so its taggers do not know the paper's stop."""
    *words, stop = CHINESE_EXAMPLE
    return [*words, stop if any(stop in sentence.forms for sentence in train) else "."]


def example_attention(model: "Model", splits: Splits) -> Panel:
    (tagged,) = model.predict([chinese_example(splits.parts["train"])])
    weights = _rounded(_attention(model, tagged))
    return Panel(words=tagged.forms, tags=[token.xpos for token in tagged], weights=weights)


def example_graph(model: "Model", _: Splits) -> Panel:
    cells = [word.split("/") for word in _ENGLISH_EXAMPLE.split()]
    (parsed,) = model.predict([Sentence([Token(f, lemma, xpos=tag) for f, lemma, tag in cells])])
    edges = [(e.head, n, e.label) for n, token in enumerate(parsed, 1) for e in token.word_edges]
    return Panel(words=parsed.forms, edges=edges)


def _attention(model: "Model", sentence: Sentence) -> np.ndarray:
    return cast("NetworkModel", model).attention(sentence)


def _rounded(weights: np.ndarray) -> list[list[float]]:
    return [[round(value, 4) for value in row] for row in weights.tolist()]


def read_exhibit(store: Store, key: str) -> Exhibit | None:
    return read_stored(store.path(key), Exhibit)


def store_exhibit(runner: Runner, key: str, jobs: Sequence[Job], make: Maker) -> None:
    """Make a panel for each finished job, unless the stored ones come from the same runs."""
    done = [job for job in jobs if runner.is_done(job)]
    fingerprint = digest([runner.fingerprint(job) for job in done])
    stored = read_exhibit(runner.store, key)
    if not done or (stored and stored.fingerprint == fingerprint):
        return
    panels = {}
    for job in done:
        if gold := runner.splits(job):
            splits = runner.model_input(job, gold)
            panels[job.name] = make(runner.model(job, splits), splits)
    Exhibit(fingerprint=fingerprint, panels=panels).write(runner.store.path(key))
