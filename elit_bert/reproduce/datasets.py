"""The experiments' corpora, and the recipes that say which model to train on which corpus.

Each corpus of a paper has an open corpus that stands in for it. If neither can be had, the `quick`
profile uses the small sample in `sample/`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from elit_bert.corpus.contents import content_digest
from elit_bert.corpus.formats.shared_tasks import with_predicted_feats
from elit_bert.corpus.reading import read_corpus
from elit_bert.corpus.sentence import Sentence, span_columns
from elit_bert.data import licensed
from elit_bert.data.finder import CorpusFile, CorpusFinder
from elit_bert.data.licensed import SUPPLIED
from elit_bert.errors import UnavailableError
from elit_bert.storage.files import digest, read_json

_SAMPLE_FOLDER = Path(__file__).with_name("sample")
IN_DOMAIN, OUT_OF_DOMAIN = "test", "ood"
SYSTEM_OUTPUT = "system output"  # a published system's analysis of the test file's raw text
NO_TRAINING_FILE = "no training file"
GOLD_FEATS, RELEASED_FEATS = "gold FEATS", "the release's predicted FEATS"
_PUD_FILE = CorpusFile("ud-en-pud", "en_pud-ud-test.conllu")

DEVELOPMENT = "development"  # the dev file, scored as a test set
UNION_DOMAINS = {"news": "News", "web": "Web", "qtb": "QTB"}


class Sizes(NamedTuple):
    """The most sentences to take from each file; None for all."""

    train: int | None = None
    dev: int | None = None
    test: int | None = None
    train_words: int | None = None

    def of(self, split: str) -> int | None:
        """Return the limit for a split. Every test set has the limit `test`."""
        return self.train if split == "train" else self.dev if split == "dev" else self.test


class Dataset(NamedTuple):
    """A corpus as an experiment uses it: its files, language and format."""

    key: str
    title: str
    language: str
    files: tuple[tuple[str, CorpusFile], ...]  # train, dev, then the tests; some in several files
    words: tuple[int, int]  # roughly, in training and in the rest; for time estimates
    format: str = "conllu"
    is_papers_own: bool = False
    ood_title: str = ""
    is_anchor: bool = False  # It has a published score, so it is never cut or replaced.

    @property
    def is_licensed(self) -> bool:
        """Whether users must supply the corpus themselves."""
        return self.key in licensed.LICENSED or self.key in SUPPLIED

    def scorer(self, task: str) -> str:
        """Return the name of the scorer that the published scores for this task used."""
        if self.is_anchor:  # Punctuation counts. Only the later systems ignore labels' subtypes.
            return "conll09" if task == "transition" else "ud"
        # He and Choi score SemEval-2016 by a rule of their own.
        graph = {"conllu": "ud", "semeval16": "semeval16-edges"}.get(self.format, self.format)
        return {"tagger": "ud", "tree": "conllx", "graph": graph, "transition": "ptb"}[task]


@dataclass
class Splits:
    """The sentences of a corpus, with notes on where its annotation comes from."""

    title: str
    parts: dict[str, list[Sentence]]  # train, dev, then the test sets
    file_sizes: dict[str, int]
    is_sample: bool = False
    note: str = ""
    tags: str = "gold tags"
    feats: str = ""  # where FEATS come from, if a model reads them

    @cached_property
    def digests(self) -> dict[str, str]:
        """A digest of each split's content, for fingerprints."""
        return {
            name: content_digest(sentences, span_columns(sentences))
            for name, sentences in self.parts.items()
        }

    @property
    def tests(self) -> dict[str, list[Sentence]]:
        """The test sets, by name."""
        others = ("train", "dev", SYSTEM_OUTPUT)
        return {name: part for name, part in self.parts.items() if name not in others}

    def cut_to(self, sizes: Sizes | None) -> "Splits":
        """Return a copy with evenly spaced sentences, at most as many as `sizes` allows."""
        sizes = sizes or Sizes()
        parts = {name: _evenly_spaced(part, sizes.of(name)) for name, part in self.parts.items()}
        if sizes.train_words:
            parts["train"] = _within_words(parts["train"], sizes.train_words)
        return replace(self, parts=parts)


class Variant(NamedTuple):
    """Which inputs a model reads: word features, BERT, or both."""

    key: str
    title: str
    words: bool
    bert: bool


BASELINE = Variant("baseline", "Baseline", words=True, bert=False)
BERT_ONLY = Variant("bert_only", "Baseline \\ BERT", words=False, bert=True)
PLUS_BERT = Variant("plus_bert", "Baseline + BERT", words=True, bert=True)
VARIANTS = (BASELINE, BERT_ONLY, PLUS_BERT)


class Recipe(NamedTuple):
    """All that defines a run except its seed. Experiments with equal recipes share their runs."""

    task: str
    dataset: Dataset
    variant: Variant
    on_subset: bool = False
    transformer: str | None = None  # a key of the profile's transformers; by default the language
    changes: tuple[tuple[str, Any], ...] = ()  # to the profile's settings
    label: str = ""  # names the changes
    preset: str = ""  # of an anchor, which is the same under every profile
    user_settings: tuple[tuple[str, Any], ...] = ()  # from `--set`; they override all others

    def changed(self, label: str, settings: dict[str, Any]) -> "Recipe":
        """Return this recipe with further settings, and with `label` added to its runs' names."""
        return self._replace(
            changes=(*self.changes, *settings.items()), label=f"{self.label}-{label}".lstrip("-")
        )

    def titled(self, title: str) -> str:
        """Return a row's title, followed by the user's settings if there are any."""
        settings = ", ".join(
            f"{key}={str(value).lower() if isinstance(value, bool) else value}"
            for key, value in self.user_settings
        )
        return f"{title}, with {settings}" if settings else title

    def run_name(self, seed: int) -> str:
        """Return the name of the run with this seed, which also names its result file."""
        data = f"{self.dataset.key}-subset" if self.on_subset else self.dataset.key
        parts = [self.task, data, self.variant.key, self.transformer, self.label, self.preset]
        if self.user_settings:
            parts.append(f"set-{digest(self.user_settings)[:8]}")
        return "-".join(filter(None, [*parts, f"seed{seed}"]))


def ud_files(corpus: str, stem: str) -> tuple[tuple[str, CorpusFile], ...]:
    """Return the training, dev and test files of a UD treebank whose names start with `stem`."""
    splits = ("train", "dev", IN_DOMAIN)
    return tuple((split, CorpusFile(corpus, f"{stem}-ud-{split}.conllu")) for split in splits)


def _semeval16(domain: str, words: tuple[int, int]) -> Dataset:
    names = {"train": "train", "dev": "valid", IN_DOMAIN: "test"}
    files = tuple(
        (split, CorpusFile("semeval2016-task9", f"{domain}.{name}.conll"))
        for split, name in names.items()
    )
    return Dataset(domain, f"SemEval-2016 {domain.upper()}", "zh", files, words, "semeval16", True)


def _licensed(corpus: licensed.Licensed, language: str) -> Dataset:
    files = tuple((name, CorpusFile(corpus.key, corpus.file_name(name))) for name in corpus.splits)
    train, *rest = (split.words for split in corpus.splits.values())
    words = (train, sum(rest))
    return Dataset(corpus.key, corpus.title, language, files, words, corpus.suffix, True, "Brown")


# He and Choi's corpora, and the open ones that stand in for them.
EWT = Dataset("ewt", "UD English EWT", "en", ud_files("ud-en-ewt", "en_ewt"), (205_000, 50_000))
EWT_AND_PUD = EWT._replace(
    files=(*EWT.files, (OUT_OF_DOMAIN, _PUD_FILE)),
    words=(205_000, 71_000),
    ood_title="UD English PUD",
)
GSD = Dataset("gsd", "UD Chinese GSD 1.4", "zh", ud_files("ud-zh-gsd-v1.4", "zh"), (99_000, 25_000))
NEWS, TEXT = _semeval16("news", (250_000, 50_000)), _semeval16("text", (128_000, 54_000))
WSJ_POS, PTB = _licensed(licensed.WSJ_POS, "en"), _licensed(licensed.PTB, "en")
CTB_POS, CTB = _licensed(licensed.CTB_POS, "zh"), _licensed(licensed.CTB, "zh")
SDP = {name.upper(): _licensed(corpus, "en") for name, corpus in licensed.SDP.items()}


class CorpusChoice(NamedTuple):
    """A paper's own corpus, and the open corpus that stands in for it."""

    own: Dataset
    stand_in: Dataset


def _supplied_files(corpus: licensed.Supplied) -> tuple[tuple[str, CorpusFile], ...]:
    return tuple((split, CorpusFile(corpus.key, name)) for split, name in corpus.files.items())


def _language(
    code: str, own_words: int, title: str, files: tuple[tuple[str, CorpusFile], ...], words: int
) -> CorpusChoice:
    """Pair a language's CoNLL 2009 corpus with its stand-in, which `title` and `files` give."""
    corpus = licensed.CONLL09[code]
    own_files = _supplied_files(corpus)
    own_files += ((DEVELOPMENT, dict(own_files)["dev"]),)
    sizes = (own_words, own_words // 8)
    return CorpusChoice(
        Dataset(corpus.key, corpus.title, code, own_files, sizes, "conll09-gold", True),
        Dataset(f"ud-{code}", title, code, files, (words, words // 5)),
    )


# Alberti et al.'s seven languages, by the heading of their columns.
LANGUAGES = {
    "Ca": _language(
        "ca", 390_000, "UD Catalan AnCora", ud_files("ud-ca-ancora", "ca_ancora"), 430_000
    ),
    "Ch": _language("zh", 609_000, GSD.title, GSD.files, GSD.words[0]),
    "Cz": _language("cs", 653_000, "UD Czech CAC", ud_files("ud-cs-cac", "cs_cac"), 473_000),
    "En": _language("en", 958_000, EWT.title, EWT.files, EWT.words[0]),
    "Ge": _language("de", 649_000, "UD German GSD", ud_files("ud-de-gsd", "de_gsd"), 264_000),
    "Ja": _language("ja", 113_000, "UD Japanese GSD", ud_files("ud-ja-gsd", "ja_gsd"), 168_000),
    "Sp": _language("es", 427_000, "UD Spanish GSD", ud_files("ud-es-gsd", "es_gsd"), 382_000),
}
# The `cpu` profile cuts those stand-ins to a size at which no gain from tagging can show. These
# two it reads whole. Their XPOS are Penn tags, like those of the paper's English.
WHOLE_LANGUAGES = {
    "Ch": CorpusChoice(LANGUAGES["Ch"].own, GSD._replace(key="whole-zh")),
    "En": CorpusChoice(LANGUAGES["En"].own, EWT._replace(key="whole-en")),
}
WITHOUT_FEATS = (LANGUAGES["Ja"].stand_in,)  # though the paper's corpus has them
WSJ = CorpusChoice(_licensed(licensed.PTB_GOLD, "en"), EWT)

_ATIS, _WEB = dict(ud_files("ud-en-atis", "en_atis")), dict(EWT.files)
UNION = CorpusChoice(
    Dataset(
        *(licensed.UNION.key, licensed.UNION.title, "en", _supplied_files(licensed.UNION)),
        words=(2_000_000, 400_000),
        is_papers_own=True,
    ),
    Dataset(
        *("ewt-atis", "UD English EWT and Atis", "en"),
        files=(
            *((split, files[split]) for split in ("train", "dev") for files in (_WEB, _ATIS)),
            ("news", _PUD_FILE),
            ("web", _WEB["test"]),
            ("qtb", _ATIS["test"]),
        ),
        words=(253_000, 85_000),
    ),
)


def load_splits(
    dataset: Dataset,
    finder: CorpusFinder,
    sizes: Sizes,
    needs_train: bool = False,
    read: Callable[[Path, str], Iterable[Sentence]] = read_corpus,
) -> Splits:
    """Read a corpus, and cut it to `sizes`.

    If only the training file is missing, a part of the dev file replaces it, unless `needs_train`.
    Any other missing file raises `UnavailableError`, which says how to get it.
    """
    parts: dict[str, list[Sentence]] = {}
    is_composite = len(dict(dataset.files)) < len(dataset.files)
    for name, file in reversed(dataset.files):  # The large training file comes last.
        if path := finder.find(file):
            parts[name] = [*read(path, dataset.format), *parts.get(name, ())]
        elif name != "train" or needs_train or is_composite or dataset.is_anchor:
            raise UnavailableError(_how_to_get(file, finder))
    if dataset.format == "conll09-gold":
        parts = {name: list(map(with_predicted_feats, part)) for name, part in parts.items()}
    feats = RELEASED_FEATS if dataset.format == "conll09-gold" else ""
    notes, tags = [], "the release's gold tags" if dataset.is_papers_own else "gold tags"
    if "train" not in parts:
        # Nine tenths, or as much more as the profile needs while a twentieth is left to tune on.
        dev = parts["dev"]
        cut = min(max(len(dev) * 9 // 10, sizes.train or 0), len(dev) * 19 // 20)
        parts |= {"train": dev[:cut], "dev": dev[cut:]}
        notes.append(f"{NO_TRAINING_FILE}: the dev file is split after sentence {cut}")
    if dataset.key in licensed.LICENSED:
        if not (path := finder.find(file := CorpusFile(dataset.key, licensed.NOTES_FILE))):
            raise UnavailableError(_how_to_get(file, finder))
        stored = read_json(path)
        notes, tags = stored["differences"], stored["tags"]
    parts = {name: parts[name] for name, _ in dataset.files}
    whole = Splits(dataset.title, parts, _sizes(parts), note="; ".join(notes), tags=tags)
    return replace(whole, feats=feats).cut_to(sizes)


def load_sample(dataset: Dataset) -> Splits | None:
    """Read the shipped sample; None for an anchor, or for a language without one."""
    if dataset.is_anchor or not any(_SAMPLE_FOLDER.glob(f"{dataset.language}-*")):
        return None
    files = {name: name if name in ("train", "dev") else "test" for name, _ in dataset.files}
    parts = {
        name: list(read_corpus(_SAMPLE_FOLDER / f"{dataset.language}-{file}.conllu"))
        for name, file in files.items()
    }
    title = f"shipped sample ({dataset.language}, model-labelled)"
    return Splits(title, parts, _sizes(parts), is_sample=True)


def _how_to_get(file: CorpusFile, finder: CorpusFinder) -> str:
    if corpus := licensed.LICENSED.get(file.corpus):
        return f"{corpus.key} is not prepared (get {corpus.remedy})"
    if supplied := SUPPLIED.get(file.corpus):
        return f"{file.name} is missing ({supplied.remedy})"
    if own := finder.own_folder(file.corpus):
        return f"{file.name} is not in {own}"
    return f"{file.corpus} is not in ELIT_BERT_DATA, and not downloaded"


def _sizes(parts: dict[str, list[Sentence]]) -> dict[str, int]:
    return {name: len(sentences) for name, sentences in parts.items()}


def _evenly_spaced(sentences: Sequence[Sentence], count: int | None) -> list[Sentence]:
    """Take evenly spaced sentences, since files are ordered by genre."""
    count = min(count or len(sentences), len(sentences))
    return [sentences[index * len(sentences) // count] for index in range(count)]


def _within_words(sentences: Sequence[Sentence], limit: int) -> list[Sentence]:
    """Take evenly spaced sentences that have at most `limit` words in all, but at least one."""
    count = len(sentences) * limit // max(limit, sum(map(len, sentences)))
    while count > 1 and sum(map(len, _evenly_spaced(sentences, count))) > limit:
        count -= 1
    return _evenly_spaced(sentences, max(1, count))
