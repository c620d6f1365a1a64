"""The raw text that the included English models learn from. The model card says where to get it."""

import random
import re
from collections.abc import Iterator
from pathlib import Path

from building import data_path

# The words that the teacher labels of each source: news, history, travel, science and essays.
_PROSE_WORDS = {
    "onestop/Texts-SeparatedByReadingLevel/Adv-Txt": 70_000,
    "oanc/technical/government/Media": 50_000,
    "oanc/technical/911report": 30_000,
    "oanc/written_2/travel_guides": 50_000,
    "oanc/technical/plos": 25_000,
    "oanc/written_2/non-fiction": 35_000,
}
_WIKIPEDIA_WORDS = 140_000
_SURE_SENTENCE_END = re.compile(r"(?<=[a-z]{4}[.?!]) (?=[A-Z])")
_NAME = re.compile(r"[a-z,] [A-Z][A-Za-z]")  # a capital within a sentence
_MOST_WORDS = 45  # A longer passage is often a list or a table.
_WIKISPLIT = ("wikisplit/tune.tsv", "wikisplit/validation.tsv", "wikisplit/test.tsv")
_BETWEEN_SENTENCES = " <::::> "
_WHOLE_SENTENCE = re.compile(r"""("?[A-Z])(?!.* ' )(?!.*[a-z] [.?!] [A-Z]).* [.?!]"?""")
_JOININGS = (
    (re.compile(r"'' (.*?) ''"), r'"\1"'),
    (re.compile(r"(?<=s) '(?= )"), "'"),
    (re.compile(r" ([-/]) "), r"\1"),
    (re.compile(r"(?<=\d) -- (?=\d)"), "\N{EN DASH}"),
    (re.compile(r"--"), "\N{EN DASH}"),
    (re.compile(r"(?<=[(\[$£€#]) "), ""),
)
_SPACE_BEFORE = re.compile(r" (?=[.,;:!?%)\]](?!\d)|(?:'s|'re|'ve|'ll|'d|'m|n't)\b)")


def raw_english(*names: str) -> list[Path]:
    """Return the paths of these raw texts, or exit if one is missing."""
    return [data_path(f"raw-english/{name}") for name in names]


def wikipedia_sentences(rewritten: bool) -> list[str]:
    """Return WikiSplit's long sentences, or their short rewritten ones, in random order."""
    sentences = list(dict.fromkeys(_detokenized(int(rewritten))))
    random.Random(0).shuffle(sentences)  # The files are in alphabetical order.
    return sentences


def text_for_teacher(folder: Path) -> list[Path]:
    """Write a sample of each source into the folder, and return the files.

    Every passage seems to have a name, since the student has yet to learn entities.
    """
    samples = {"wikisplit": _with_names(wikipedia_sentences(rewritten=True), _WIKIPEDIA_WORDS)}
    for source, words in zip(raw_english(*_PROSE_WORDS), _PROSE_WORDS.values(), strict=True):
        texts = (file.read_text(encoding="utf-8-sig") for file in sorted(source.rglob("*.txt")))
        passages = [p for text in texts for p in _SURE_SENTENCE_END.split(" ".join(text.split()))]
        random.Random(0).shuffle(passages)
        samples[source.name] = _with_names(passages, words)
    folder.mkdir(parents=True, exist_ok=True)
    for name, sample in samples.items():
        (folder / f"{name}.txt").write_text("\n\n".join(sample), encoding="utf-8")
    return [folder / f"{name}.txt" for name in samples]


def _with_names(passages: list[str], words: int) -> Iterator[str]:
    """Yield the first short passages that have a name, up to so many words."""
    for passage in passages:
        if words > 0 and _NAME.search(passage) and (length := len(passage.split())) <= _MOST_WORDS:
            words -= length
            yield passage


def _detokenized(column: int) -> Iterator[str]:
    """Yield WikiSplit's sentences as raw text, without fragments and unclear quotation marks."""
    for file in raw_english(*_WIKISPLIT):
        for row in file.read_text(encoding="utf-8").splitlines():
            for sentence in row.split("\t")[column].split(_BETWEEN_SENTENCES):
                for pattern, replacement in _JOININGS:
                    sentence = pattern.sub(replacement, sentence)
                if _WHOLE_SENTENCE.fullmatch(sentence) and "''" not in sentence:
                    yield _SPACE_BEFORE.sub("", sentence)
