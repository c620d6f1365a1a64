"""The data of each experiment: an open corpus where it can be had, else the shipped sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from elit_bert.corpus.reading import read_corpus
from elit_bert.corpus.sentence import Sentence
from elit_bert.reproduce.corpora import CorpusFile, CorpusFinder

SAMPLE_FOLDER = Path(__file__).with_name("sample")


class Sizes(NamedTuple):
    """The most sentences to take from each file."""

    train: int
    dev: int
    test: int


@dataclass(frozen=True)
class Dataset:
    key: str
    title: str
    language: str
    train: CorpusFile
    dev: CorpusFile
    test: CorpusFile
    # Further test sets, by title.
    other_tests: Mapping[str, CorpusFile] = field(default_factory=dict, hash=False)
    format: str = "conllu"
    is_papers_own: bool = False


@dataclass
class Splits:
    title: str
    train: list[Sentence]
    dev: list[Sentence]
    tests: dict[str, list[Sentence]]  # by the title of the test corpus
    test_file_sizes: dict[str, int]
    is_sample: bool = False
    note: str = ""


def _ud(key: str, title: str, language: str, corpus: str, stem: str) -> Dataset:
    train, dev, test = (
        CorpusFile(corpus, f"{stem}-ud-{s}.conllu") for s in ("train", "dev", "test")
    )
    return Dataset(key, title, language, train, dev, test)


def _semeval16(domain: str) -> Dataset:
    train, dev, test = (
        CorpusFile("semeval2016-task9", f"{domain}.{split}.conll")
        for split in ("train", "valid", "test")
    )
    title = f"SemEval-2016 {domain.upper()}"
    return Dataset(domain, title, "zh", train, dev, test, format="semeval16", is_papers_own=True)


EWT = _ud("ewt", "UD English EWT", "en", "ud-en-ewt", "en_ewt")
PUD = "UD English PUD"
EWT_AND_PUD = replace(EWT, other_tests={PUD: CorpusFile("ud-en-pud", "en_pud-ud-test.conllu")})
GSD = _ud("gsd", "UD Chinese GSD 1.4", "zh", "ud-zh-gsd-v1.4", "zh")
NEWS, TEXT = _semeval16("news"), _semeval16("text")


def load_splits(dataset: Dataset, sizes: Sizes, finder: CorpusFinder) -> Splits:
    test_files = {dataset.title: dataset.test, **dataset.other_tests}
    if (paths := finder.find_all([dataset.dev, *test_files.values()])) is None:
        return _sample(dataset)
    dev, *tests = (list(read_corpus(path, dataset.format)) for path in paths)
    note = ""
    if train_path := finder.find(dataset.train):
        train = list(read_corpus(train_path, dataset.format))
    else:
        # Nine tenths, or as much more as the profile needs while a twentieth is left to tune on.
        cut = min(max(len(dev) * 9 // 10, sizes.train), len(dev) * 19 // 20)
        train, dev = dev[:cut], dev[cut:]
        note = f"no training file: the dev file is split after sentence {cut}"
    return Splits(
        dataset.title,
        _spread(train, sizes.train),
        _spread(dev, sizes.dev),
        {title: _spread(test, sizes.test) for title, test in zip(test_files, tests, strict=True)},
        {title: len(test) for title, test in zip(test_files, tests, strict=True)},
        note=note,
    )


def _spread(sentences: Sequence[Sentence], count: int) -> list[Sentence]:
    """Take evenly spaced sentences, since files are ordered by genre."""
    count = min(count, len(sentences))
    return [sentences[index * len(sentences) // count] for index in range(count)]


def _sample(dataset: Dataset) -> Splits:
    train, dev, test = (
        list(read_corpus(SAMPLE_FOLDER / f"{dataset.language}-{split}.conllu"))
        for split in ("train", "dev", "test")
    )
    titles = (dataset.title, *dataset.other_tests)
    return Splits(
        f"shipped sample ({dataset.language}, model-labelled)",
        train,
        dev,
        dict.fromkeys(titles, test),
        dict.fromkeys(titles, len(test)),
        is_sample=True,
    )
