"""Turn sentences into a network's input arrays. Only the configured columns are ever read.

A word has frozen vectors (static, Flair's and BERT's), and identifiers in embedding tables that the
network learns (words, affixes, characters and tags).
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import accumulate, groupby, pairwise, repeat
from operator import attrgetter
from struct import Struct
from typing import NamedTuple

import numpy as np

from elit_bert.config import InputConfig
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK, Token
from elit_bert.embeddings.cache import Embedder
from elit_bert.embeddings.given import GIVEN_INPUT, GivenCells
from elit_bert.embeddings.static import StaticVectors
from elit_bert.storage.privacy import word_table

RESERVED_ENTRIES = ("\tunknown", "\troot")  # No cell holds a tab.
UNKNOWN, ROOT, _RESERVED = 0, 1, len(RESERVED_ENTRIES)
_WORD_INPUT, TAG_INPUT, CHARACTER_INPUT = "words", "tags", "characters"
CHARACTER_WINDOW = 8  # how many characters are read at each end of a word
_CHARACTER_EMBEDDING_SIZE = 32
_CACHED_VALUES = 20_000
_FORM: Callable[[Token], str] = attrgetter("form")
HINTS = 4  # for each atom that a segmenter reads
Vocabularies = dict[str, list[str]]


class TableShape(NamedTuple):
    """The shape of an embedding table. Each word looks up `slots` of its `entries`."""

    entries: int
    size: int
    slots: int = 1


class _LearnedTable(NamedTuple):
    """How a word finds its entries in an embedding table that the network learns."""

    read: Callable[[Token], str]  # the one value of a word that decides its entries
    keys: Callable[[str], list[str]]  # the entries that this value looks up
    size: int
    min_count: int


class Example(NamedTuple):
    """A sentence's inputs. Cached contextual vectors stay on disk until they are batched."""

    words: list[str]
    contextual: Sequence[np.ndarray]  # for each view of each embedder: [words, size]
    ids: list[np.ndarray]  # for each learned table: [words, slots]


def word_key(token: Token, config: InputConfig) -> str:
    """Return what a word is looked up by: its form, or its lower-cased form or lemma."""
    if config.word_key == "form":
        return token.form
    use_lemma = config.word_key == "lemma" and token.has("lemma")
    return (token.lemma if use_lemma else token.form).lower()


def word_shape(form: str) -> str:
    """Return the pattern of a word's capitals, letters and digits: `Aaa-00` for `Covid-19`."""
    if form.isalpha() and form[1:].islower():  # Most words need no look at each letter.
        return "A" + "aa"[: len(form) - 1] if form[0].isupper() else "aa"
    kinds = (
        "A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in form
    )
    return "".join(kind * min(2, len(list(run))) for kind, run in groupby(kinds))[:8]


@lru_cache(maxsize=_CACHED_VALUES)  # Each model of a pipeline asks for the same words.
def spelling(form: str) -> list[str]:
    """Return a word's shape and affixes, which an uncased BERT and a word table both miss."""
    word = form.lower()
    return [
        f"={word_shape(form)}",
        f"<{word[:1]}",
        f"<<{word[:2]}",
        f">{word[-1:]}",
        f">>{word[-2:]}",
        f">>>{word[-3:]}",
    ]


def character_windows(form: str) -> list[str]:
    """Return the word's last characters in order, then its first characters in reverse.

    A short word is padded before the first character that is read, so no mask is needed.
    """
    ends = (form[-CHARACTER_WINDOW:], form[:CHARACTER_WINDOW][::-1])
    return [character for end in ends for character in end.rjust(CHARACTER_WINDOW, "\t")]


def _both_tags(token: Token) -> str:
    return f"{token.upos}\t{token.xpos}"


def _split_tags(both: str) -> list[str]:
    upos, _, xpos = both.partition("\t")
    return [upos, xpos]


def _hints(feats: str) -> list[str]:
    """Return what a segmenter's lexicon says of an atom, which is carried in its FEATS."""
    return [BLANK] * HINTS if feats == BLANK else feats.split("|")


def _learned_tables(config: InputConfig) -> dict[str, _LearnedTable]:
    """Return the embedding tables that the settings ask for, by the name of their input."""
    tables = {}
    if config.words and config.vectors == "none":
        read = partial(word_key, config=config) if config.word_key == "lemma" else _FORM
        tables[_WORD_INPUT] = _LearnedTable(
            read, lambda word: [word.lower()], config.word_size, config.min_count
        )
    if config.words and config.spelling_size:
        tables["spelling"] = _LearnedTable(_FORM, spelling, config.spelling_size, config.min_count)
    if config.words and config.character_size:
        tables[CHARACTER_INPUT] = _LearnedTable(
            _FORM, character_windows, _CHARACTER_EMBEDDING_SIZE, config.min_count
        )
    if config.hint_size:
        tables["hints"] = _LearnedTable(attrgetter("feats"), _hints, config.hint_size, 1)
    if config.tags == "both":
        tables[TAG_INPUT] = _LearnedTable(_both_tags, _split_tags, config.tag_size, 1)
    elif config.tags != "none":
        tables[TAG_INPUT] = _LearnedTable(
            attrgetter(config.tags), lambda tag: [tag], config.tag_size, 1
        )
    return tables


def collect_vocabularies(config: InputConfig, sentences: Sequence[Sentence]) -> Vocabularies:
    """Return the entries of each embedding table that occur often enough in the sentences."""
    vocabularies = {}
    for name, table in _learned_tables(config).items():
        counts = Counter(key for s in sentences for t in s for key in table.keys(table.read(t)))
        vocabularies[name] = sorted(
            k for k, n in counts.items() if n >= table.min_count and k != BLANK
        )
    return vocabularies


def _id_finder(table: _LearnedTable, vocabulary: Sequence[str]) -> Callable[[str], bytes]:
    """Build a function from a word's value to its ids, as bytes, which join faster than lists."""
    ids = word_table({key: index for index, key in enumerate(vocabulary, _RESERVED)})
    slots = len(table.keys(BLANK))
    pack, unknown = Struct(f"{slots}i").pack, repeat(UNKNOWN)
    # Different words share their affixes, and looking one up may need its hash.
    id_of = lru_cache(maxsize=_CACHED_VALUES)(ids.get) if slots > 1 else ids.get

    @lru_cache(maxsize=_CACHED_VALUES)
    def find(value: str) -> bytes:
        return pack(*map(id_of, table.keys(value), unknown))

    return find


def required_columns(config: InputConfig) -> list[str]:
    """Return the columns, beyond word forms, that a model reads."""
    columns = ["lemma"] if config.words and config.word_key == "lemma" else []
    if config.tags == "both":
        columns += ["upos", "xpos"]
    elif config.tags != "none":
        columns.append(config.tags)
    return columns


@dataclass
class Featurizer:
    """Turns sentences into examples, and examples into padded batches.

    Attributes:
        uses_root: Whether an artificial root comes before each sentence, as in a parser.
        shapes: The shape of each embedding table.
        frozen_size: The total size of the frozen vectors that the input layer reads.
        late_size: The size of BERT's vectors if they join after a BiLSTM layer, or else 0.
        mixed: The number and size of BERT's layers if the network learns their mix, or else None.
    """

    config: InputConfig
    vocabularies: Vocabularies
    uses_root: bool
    static: StaticVectors | None
    embedders: Sequence[Embedder]
    last_is_late: bool = False  # whether the last embedder's vectors are an input of their own
    given: GivenCells | None = None  # of a joint model that reads them

    def __post_init__(self) -> None:
        self._tables = _learned_tables(self.config)
        self._find_ids = {
            name: _id_finder(table, self.vocabularies[name]) for name, table in self._tables.items()
        }
        self.shapes = {
            name: TableShape(
                _RESERVED + len(self.vocabularies[name]), table.size, len(table.keys(BLANK))
            )
            for name, table in self._tables.items()
        }
        self._static_size = self.static.size if self.static else 0
        self.late_size = self.embedders[-1].size if self.last_is_late else 0
        self.frozen_size = self._static_size + sum(e.size for e in self.embedders) - self.late_size
        layers = len(self.embedders[-1].views) if self.embedders else 0
        self.mixed = (layers, self.embedders[-1].size) if layers > 1 else None
        # How many of an example's last vectors are an input of their own, and their width.
        self._separate = self.mixed or (int(self.last_is_late), self.late_size)

    def examples(self, sentences: Sequence[Sentence], budget: int | None = None) -> list[Example]:
        """Compute each sentence's inputs. A batch of BERT or Flair has about `budget` words."""
        forms = [sentence.forms for sentence in sentences]
        vectors = [each for e in self.embedders for each in e.all_vectors(forms, budget).values()]
        tokens = [token for sentence in sentences for token in sentence.tokens]
        ids = [self._look_up(name, tokens) for name in self._tables]  # each [all words, slots]
        spans = pairwise(accumulate(map(len, forms), initial=0))
        if self.static:
            forms = [[word_key(token, self.config) for token in each] for each in sentences]
        return [
            Example(words, contextual, [table[start:stop] for table in ids])
            for words, (start, stop), *contextual in zip(forms, spans, *vectors, strict=True)
        ]

    def frozen_vectors(self, example: Example) -> np.ndarray:
        """Return the frozen vectors as an untrained network joins them: [words, frozen size]."""
        parts, separate = self._frozen_parts(example)
        return np.hstack([*parts, np.mean(separate, axis=0)] if self.mixed else parts)

    def _frozen_parts(self, example: Example) -> tuple[list[np.ndarray], Sequence[np.ndarray]]:
        """Return the vectors that are concatenated, and those that are an input of their own."""
        contextual = [np.asarray(vectors) for vectors in example.contextual]
        joined = len(contextual) - self._separate[0]
        parts = contextual[:joined]
        if self.static:
            deviation = self.static.deviation if self.config.scale_vectors else 1
            parts.insert(0, self.static.lookup(example.words) / np.float32(deviation or 1))
        return parts, contextual[joined:]

    def _look_up(self, name: str, tokens: Sequence[Token]) -> np.ndarray:
        rows = map(self._find_ids[name], map(self._tables[name].read, tokens))
        return np.frombuffer(b"".join(rows), np.int32).reshape(-1, self.shapes[name].slots)

    def batch(
        self,
        examples: Sequence[Example],
        random: np.random.Generator | None = None,
        sentences: Sequence[Sentence] = (),
    ) -> dict[str, np.ndarray]:
        """Return the inputs by name, each [length, batch, ...], and then `lengths`, [batch].

        `random` is given in training, to replace some words by the unknown word. `sentences` are
        those of the examples, for a model that reads their given cells.
        """
        first = int(self.uses_root)  # The root's frozen vectors are zero.
        lengths = [first + len(example.words) for example in examples]
        shape = (max(lengths), len(examples))
        count, size = self._separate
        frozen = np.zeros((*shape, self.frozen_size - (size if self.mixed else 0)), np.float32)
        separate = np.zeros((count, *shape, size), np.float32)
        ids = {name: np.full((*shape, s.slots), ROOT, np.int32) for name, s in self.shapes.items()}
        for row, (example, length) in enumerate(zip(examples, lengths, strict=True)):
            parts, its_separate = self._frozen_parts(example)
            if parts:
                np.concatenate(parts, axis=1, out=frozen[first:length, row])
            for padded, values in zip(
                (*separate, *ids.values()), (*its_separate, *example.ids), strict=True
            ):
                padded[first:length, row] = values
        if random is not None and _WORD_INPUT in ids:
            words = ids[_WORD_INPUT][first:]
            words[random.random(words.shape) < self.config.unknown_rate] = UNKNOWN
        if self.given:
            ids[GIVEN_INPUT] = np.zeros((*shape, len(self.given.entries)), np.float32)
            self.given.mark(ids[GIVEN_INPUT][first:], sentences, random)
        arrays = {
            "frozen": frozen,
            **ids,
            "bert": separate[0] if self.last_is_late else separate,
            "lengths": np.array(lengths, np.float32),
        }
        return {name: values for name, values in arrays.items() if values.size}

    def blank_batch(self) -> dict[str, np.ndarray]:
        """Return a small batch with the names, types and feature sizes of a real one."""
        contextual = [np.zeros((2, e.size), np.float32) for e in self.embedders for _ in e.views]
        ids = [np.zeros((2, shape.slots), np.int32) for shape in self.shapes.values()]
        return self.batch([Example(["a", "b"], contextual, ids)])
