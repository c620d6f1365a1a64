"""The profiles `quick`, `cpu` and `paper`: the corpora, sizes and settings of the experiments."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from elit_bert.config import Config, Settings
from elit_bert.embeddings.bert.families import CHINESE_BERT, ENGLISH_BERT
from elit_bert.reproduce import datasets
from elit_bert.reproduce.datasets import LANGUAGES, UNION, Dataset, Recipe, Sizes
from elit_bert.tasks.catalog import preset_config

# The anchors' changes to their presets, all chosen on dev files.

# The nearest equivalents of the published systems' inputs, under either preset.
_WORDS_AND_CHARACTERS: Settings = {
    "inputs.plain_forms": False,
    "inputs.word_key": "lowercase",
    "inputs.word_size": 64,
    "inputs.min_count": 2,
    "inputs.unknown_rate": 0.25,
    "inputs.character_size": 64,
}
_TAGGER_INPUTS = _WORDS_AND_CHARACTERS | {"head.columns": "upos", "inputs.spelling_size": 32}
_PARSER_INPUTS = _WORDS_AND_CHARACTERS | {"inputs.tags": "upos", "inputs.spelling_size": 16}
_BERT_INPUTS: Settings = {"inputs.layers": "9-12"}

# These dev files are too small to say when to stop, so the rate falls to zero over fixed steps.
_FIXED_LENGTH: Settings = {
    "training.schedule": "linear",
    "training.stop_after": 0,
    "training.average": 0.99,
}
_CPU_TAGGER = _FIXED_LENGTH | {"training.batch_words": 250, "training.eval_steps": 100}
_CPU_PARSER = _FIXED_LENGTH | {
    "encoder.dropout": 0.3,
    "head.dropout": 0.25,
    "training.learning_rate": 0.005,
    "training.eval_steps": 500,
}
# The preset's 50,000 steps would be ten thousand passes over these treebanks.
_PAPER_PARSER: Settings = {"training.steps": 2000, "training.stop_after": 5}

# Keyed as `Profile.anchor_settings` says.
ANCHOR_SETTINGS: dict[str, Settings] = {
    "tagger": _TAGGER_INPUTS,
    "tree": _PARSER_INPUTS,
    "tree-plus_bert": _BERT_INPUTS,
    "tree-ud20-cs-cltt": {"inputs.tags": "both"},
    "tree-ud20-lv": {"inputs.tags": "both"},
    "transition": {},  # Under the `fast` preset, these are the defaults of `train transition`.
    "cpu-tagger": _CPU_TAGGER,
    "cpu-tagger-ud13-ta": {
        "inputs.unknown_rate": 0.4,
        "encoder.input_dropout": 0.5,
        "encoder.dropout": 0.5,
        "training.steps": 800,
    },
    "cpu-tagger-ud13-ga": {"training.steps": 1200},
    "cpu-tagger-ud13-hu": {"training.steps": 2000},
    "cpu-tagger-ud13-zh": {"training.steps": 2000, "training.batch_words": 500},
    "cpu-tree": _CPU_PARSER,
    "cpu-tree-baseline": {
        "inputs.token_dropout": 0.33,
        "encoder.input_dropout": 0.3,
        "training.steps": 5000,
    },
    # As in UDPipe 2, half of the inputs are dropped, and BERT's vectors are not standardized.
    "cpu-tree-plus_bert": {
        "inputs.token_dropout": 0.2,
        "encoder.input_dropout": 0.5,
        "training.steps": 3000,
    },
    "cpu-tree-ud26-vi": {"inputs.word_size": 256, "encoder.dropout": 0.5},
    "paper-transition": {"transition.spelling": True, "transition.affixes": True},
    "paper-tree": _PAPER_PARSER,
    # Over the `fast` preset: the tagger whose UPOS a parser reads, if no published tags are given.
    "jackknife": _BERT_INPUTS
    | {
        "inputs.standardize": True,
        "encoder.size": 64,
        "training.steps": 300,
        "training.eval_steps": 300,
        "training.learning_rate": 0.008,
    },
}


# What the `cpu` profile changes in the `cpu` preset for each corpus, and its data sizes.

# The first updates move all edge scores one way. At the full rate, a long sentence then has a
# gradient a thousand times the usual, and Adam takes small steps for hundreds of batches. A
# short run ends before it has made up for them.
_WARM_UP: Settings = {"training.warmup_steps": 100}
# EWT has twice the words of any other corpus here.
_ON_EWT: Settings = {"training.decay_steps": 1000, "training.eval_steps": 400}
# The paper's fastText vectors see a word's characters, and spaCy's do not.
_IN_CHINESE: Settings = {"inputs.spelling_size": 32}
_ON_SUBSET: Settings = {"training.decay_steps": 400, "training.eval_steps": 150}
_CPU_TRANSITION_ON_EWT: Settings = {
    "inputs.unknown_rate": 0.05,
    "transition.input_dropout": 0.2,
    "training.batch_sentences": 512,
    "training.decay_epochs": 2,
    "training.stop_after": 2,
    "training.average": 0.999,
}
# The linear parser starts from nothing, and converges far sooner with frequent updates.
_CPU_LINEAR: Settings = {"transition.perceptron_sentences": 4}
VECTORS = {"en": "en_core_web_lg", "zh": "zh_core_web_md"}
JACKKNIFE: Settings = {
    "inputs.vectors": VECTORS["en"],
    "encoder.size": 64,
    "encoder.input_dropout": 0.1,
    "encoder.dropout": 0.1,
    "training.steps": 400,
    "training.eval_steps": 400,
    "training.batch_words": 700,
    "training.learning_rate": 0.02,
}
# Keyed as `Profile.settings` says.
CPU_SETTINGS: dict[str, Settings] = {
    **dict.fromkeys(("tagger-ewt", "tree-ewt"), _ON_EWT),
    "graph-ewt": _ON_EWT | _WARM_UP,
    **dict.fromkeys(("tagger-subset", "tree-subset"), _ON_SUBSET),
    "graph-subset": _ON_SUBSET | _WARM_UP,
    **dict.fromkeys(("tagger-gsd", "tree-gsd", "graph-news"), _IN_CHINESE),
    "graph-text": _IN_CHINESE | _WARM_UP,
    **{f"transition-{key}": _CPU_TRANSITION_ON_EWT for key in ("ewt", "whole-en", "whole-zh")},
    "transition-linear": _CPU_LINEAR,
    "charlm": {
        "training.steps": 1000,
        "training.batch_words": 2000,
        "training.eval_steps": 1000,
    },
}

OWN_SIZES = {
    **{c.stand_in.key: Sizes(dev=300, train_words=12_000) for c in LANGUAGES.values()},
    UNION.stand_in.key: Sizes(dev=600, train_words=60_000),
}
SUBSET = Sizes(train=2000, dev=500)

# For time estimates. They fit the recorded runs, on a Zen 3.
WORDS_A_SECOND = {"tagger": 7500, "tree": 4500, "graph": 4000, "transition": 4000}
USUAL_EPOCHS = 16  # before dev stops improving
HELPER_SECONDS = 720


LARGE_CASED, LARGE_UNCASED = "large-cased", "large-uncased"
MULTILINGUAL = "multilingual"
OWN_FLAIR = "trained on the training text"
_TRANSFORMERS = {
    "en": ENGLISH_BERT,
    "zh": CHINESE_BERT,
    LARGE_CASED: "google-bert/bert-large-cased",
    LARGE_UNCASED: "google-bert/bert-large-uncased",
    MULTILINGUAL: "google-bert/bert-base-multilingual-uncased",
}


@dataclass(frozen=True)
class Corpora:
    """The corpora of He and Choi's three tasks."""

    tagging: Mapping[str, Dataset]  # by language
    trees: Mapping[str, Dataset]
    graphs: Mapping[str, Dataset]  # English, by the column of Table 5 that each stands beside

    @property
    def ablation(self) -> Dataset:
        """The corpus of the ablations: PSD, or its stand-in."""
        return list(self.graphs.values())[-1]


_OPEN_TREEBANKS = {"en": datasets.EWT, "zh": datasets.GSD}
OPEN_CORPORA = Corpora(_OPEN_TREEBANKS, _OPEN_TREEBANKS, {"AVG": datasets.EWT_AND_PUD})
PAPERS_CORPORA = Corpora(
    {"en": datasets.WSJ_POS, "zh": datasets.CTB_POS},
    {"en": datasets.PTB, "zh": datasets.CTB},
    datasets.SDP,
)


# A small network, since the parsers that read its FEATS may have only 12,000 words to learn from.
_FEATS_TAGGER: Settings = {
    "inputs.spelling_size": 32,
    "encoder.layers": 1,
    "encoder.size": 96,
    "encoder.tagging_size": 0,
    "training.epochs": 15,
    "training.batch_words": 400,
    "training.min_batches": 20,
    "training.learning_rate": 0.008,
    "training.average": 0.0,
}


@dataclass(frozen=True)
class Profile:
    """How much data and computing the experiments get, and with which settings."""

    name: str
    summary: str
    preset: str
    corpora: Corpora
    words_a_second: Mapping[str, int]  # in training on two CPU cores, by task; for estimates
    # Later keys override earlier ones: `TASK`, `TASK-DATASET`, `TASK-subset`, `TASK-VARIANT`,
    # `TASK-DATASET-VARIANT`, `TASK-subset-VARIANT`, `TASK-LABEL`.
    settings: Mapping[str, Settings] = field(default_factory=dict)
    # The anchors read these instead: `TASK`, `TASK-VARIANT`, `TASK-DATASET`, and then the same
    # three after `PRESET-`.
    anchor_settings: Mapping[str, Settings] = field(default_factory=ANCHOR_SETTINGS.copy)
    steps: Mapping[str, int] = field(default_factory=dict)  # by task
    seeds: tuple[int, ...] = (1,)  # for the rows that a verdict rests on; the rest get the first
    deviation_seeds: tuple[int, ...] = (1, 2, 3)  # for Tables 12 and 13
    sizes: Sizes = field(default_factory=Sizes)
    own_sizes: Mapping[str, Sizes] = field(default_factory=dict)  # by dataset, in place of those
    subset: Sizes | None = None  # for ablations, BERT-large and the layer sweep
    swept_layers: tuple[int, ...] = (2, 4, 6, 8, 10, 12)  # The last is BERT's last.
    transformers: Mapping[str, str] = field(default_factory=_TRANSFORMERS.copy)
    vectors: Mapping[str, str] = field(default_factory=dict)  # by language
    flair: tuple[str, str] | None = None  # for English tagging
    jackknife: Settings | None = None  # The taggers' settings, if English tags are to be predicted.
    feats_tagger: Settings = field(default_factory=_FEATS_TAGGER.copy)  # for Alberti's stand-ins
    helper_seconds: int = 0  # for those taggers and the character models; for estimates
    usual_epochs: int | None = None  # of a run that stops when dev does; for estimates
    caveat: str = ""  # what a reader of the verdicts must know
    is_trial: bool = False  # By default only the main tables, on the sample if need be.
    is_exact: bool = False  # It reads the papers' own corpora, and is meant for a GPU.

    def sizes_of(self, dataset: Dataset) -> Sizes:
        """Return the limits on a corpus's splits. An anchor is never cut."""
        return Sizes() if dataset.is_anchor else self.own_sizes.get(dataset.key, self.sizes)

    def config(self, recipe: Recipe, seed: int) -> Config:
        """Return the full settings of a run.

        Later settings win: the preset, the profile's tables, the variant, the recipe's changes, and
        the user's settings.
        """
        task, dataset, variant = recipe.task, recipe.dataset, recipe.variant
        own: Settings = {
            "inputs.words": variant.words,
            "inputs.bert": "none",
            "head.lemmas": False,  # The paper's tagger learns tags alone.
            "training.scorer": dataset.scorer(task),
            "training.seed": seed,
        }
        if variant.bert:
            own["inputs.bert"] = self.transformers[recipe.transformer or dataset.language]
        settings = self._of_anchor(recipe) if dataset.is_anchor else self._of_table_row(recipe)
        settings |= own | dict(recipe.changes) | dict(recipe.user_settings)
        return preset_config(task, recipe.preset or self.preset).updated(settings)

    def _of_anchor(self, recipe: Recipe) -> Settings:
        settings: Settings = {}
        for start in (recipe.task, f"{recipe.preset}-{recipe.task}"):
            for key in (start, f"{start}-{recipe.variant.key}", f"{start}-{recipe.dataset.key}"):
                settings |= self.anchor_settings.get(key, {})
        return settings

    def _of_table_row(self, recipe: Recipe) -> Settings:
        task, language, has_words = recipe.task, recipe.dataset.language, recipe.variant.words
        settings: Settings = {"inputs.plain_forms": False}  # The papers read corpora as they are.
        for key in _settings_keys(recipe):
            settings |= self.settings.get(key, {})
        if has_words:
            settings["inputs.vectors"] = self.vectors.get(language, "none")
        if has_words and self.flair and (task, language) == ("tagger", "en"):
            settings["inputs.flair_forward"], settings["inputs.flair_backward"] = self.flair
        if task in self.steps:
            settings["training.steps"] = self.steps[task]
        return settings


def _settings_keys(recipe: Recipe) -> list[str]:
    """List the keys of `Profile.settings` that apply to a recipe, the most general first."""
    data = [recipe.dataset.key, "subset"] if recipe.on_subset else [recipe.dataset.key]
    variant = recipe.variant.key
    endings = [*data, variant, *(f"{name}-{variant}" for name in data)]
    if recipe.label:
        endings.append(recipe.label)
    return [recipe.task, *(f"{recipe.task}-{ending}" for ending in endings)]


_QUICK: Settings = {
    "inputs.layers": "middle",
    "inputs.min_count": 1,
    "encoder.layers": 1,
    "encoder.size": 96,
    "training.batch_words": 300,
    "training.learning_rate": 0.005,
    "training.eval_steps": 150,
}
_QUICK_PARSER = _QUICK | {"head.arc_size": 128, "head.label_size": 32}
QUICK = Profile(
    "quick",
    "the Tamil anchors, and small networks on 500 training sentences to show that all else runs",
    "fast",
    OPEN_CORPORA,
    words_a_second={"tagger": 4000, "tree": 3500, "graph": 3000, "transition": 4000},
    settings={
        "tagger": _QUICK | {"head.columns": "xpos"},
        "tree": _QUICK_PARSER,
        "graph": _QUICK_PARSER | {"head.child_size": 32},
        "transition": {
            "transition.first_size": 96,
            "transition.second_size": 64,
            "transition.perceptron_epochs": 2,
            "training.epochs": 6,
            "training.batch_sentences": 128,
            "training.eval_steps": 1000,
        },
    },
    steps={"tagger": 200, "tree": 240, "graph": 300},
    sizes=Sizes(train=500, dev=50, test=200),
    caveat="These runs are far too small to test the papers: their Baselines have barely learned.",
    is_trial=True,
)

CPU = Profile(
    "cpu",
    "the papers' methods at smaller sizes, on open corpora",
    "cpu",
    OPEN_CORPORA,
    words_a_second=WORDS_A_SECOND,
    settings=CPU_SETTINGS,
    seeds=(1, 2, 3),
    own_sizes=OWN_SIZES,
    subset=SUBSET,
    vectors=VECTORS,
    flair=(OWN_FLAIR, OWN_FLAIR),
    jackknife=JACKKNIFE,
    helper_seconds=HELPER_SECONDS,
    usual_epochs=USUAL_EPOCHS,
)

PAPER = Profile(
    "paper",
    "the papers' settings on their own corpora",
    "paper",
    PAPERS_CORPORA,
    words_a_second={"tagger": 300, "tree": 800, "graph": 800, "transition": 150},
    seeds=(1, 2, 3),
    vectors={"en": "glove.6B.100d", "zh": "cc.zh.300"},
    flair=("news-forward", "news-backward"),
    is_exact=True,
)

PROFILES = {profile.name: profile for profile in (QUICK, CPU, PAPER)}
