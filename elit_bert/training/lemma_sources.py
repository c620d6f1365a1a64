"""`--lexicon` and `--text` as evidence for lemmas: reading them, and adding them to a new model."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import regex

from elit_bert.corpus.columns import TAG_COLUMNS
from elit_bert.corpus.raw_text import plain
from elit_bert.corpus.reading import Reader
from elit_bert.corpus.sentence import Sentence
from elit_bert.embeddings.features import Vocabularies
from elit_bert.errors import InputError
from elit_bert.storage.files import file_digest
from elit_bert.storage.privacy import is_sensitive
from elit_bert.tasks.full_forms import read_lexicon
from elit_bert.tasks.lemma_evidence import EVIDENCE, collect_evidence
from elit_bert.training.distillation import HeldOutText

log = logging.getLogger(__name__)

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_LONGEST_WORD = 40  # A longer run of letters is a key, or a clause in a script without spaces.
_MOST_TEXT_WORDS = 500_000


@dataclass
class LemmaSources:
    """The files that say more about lemmas than the treebank does."""

    lexicons: Sequence[Path]
    text: Sequence[Path]  # files of raw text
    test: Sequence[Sentence]  # to keep out of the text
    encoding: str | None
    has_teacher: bool  # Then the text has a use even if the model learns no lemmas.

    def fingerprint(self) -> dict[str, list[str]]:
        """Return the digests of the files, for the record of a run. A teacher records its text."""
        files = {"lexicon": self.lexicons, "text": () if self.has_teacher else self.text}
        return {name: list(map(file_digest, paths)) for name, paths in files.items() if paths}

    def add_evidence(
        self, labels: Vocabularies, train: Sequence[Sentence], dev: Sequence[Sentence]
    ) -> None:
        """Add the evidence to the `labels` of a new model, whose data are `train` and `dev`."""
        if EVIDENCE not in labels:
            if self.lexicons or not self.has_teacher:
                flag = "--lexicon" if self.lexicons else "--text without --teacher"
                raise InputError(
                    f"{flag} serves lemmas, so it needs a tagger or a joint model, training data "
                    "with lemmas, and head.lexicon=true"
                )
            return
        known = {(t.form.lower(), t.lemma.lower()) for sentence in train for t in sentence}
        entries = [e for path in self.lexicons for e in read_lexicon(path, known, self.encoding)]
        words = self._text_words(HeldOutText([*dev, *self.test])) if self.text else []
        if entries or words:
            tag_columns = [column for column in TAG_COLUMNS if column in labels]
            labels[EVIDENCE].append(collect_evidence(train, tag_columns, entries, words))

    def _text_words(self, held_out: HeldOutText) -> list[str]:
        """Return the words that two different lines have, outside the dev and test data."""
        counts, seen = Counter[str](), set[int]()
        for line in Reader(encoding=self.encoding).read_text_lines(self.text):
            written = plain(line).split()
            if hash(line) not in seen and Sentence.from_forms(written) not in held_out:
                seen.add(hash(line))
                ordinary = " ".join(each for each in written if not is_sensitive(each))
                counts.update(dict.fromkeys(_WORD.findall(ordinary), 1))
        frequent = counts.most_common(_MOST_TEXT_WORDS)
        words = [word for word, count in frequent if count > 1 and len(word) <= _LONGEST_WORD]
        log.info("--text attests %d words, as evidence for lemmas", len(words))
        return words
