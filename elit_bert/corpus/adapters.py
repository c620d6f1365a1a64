"""Hand sentences to other libraries: as a pandas DataFrame, or as spaCy's Docs."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from elit_bert.corpus.columns import main_relation
from elit_bert.corpus.folders import Source, with_folders_listed
from elit_bert.corpus.formats.word_tables import NAMES, field_columns, word_rows
from elit_bert.corpus.provenance import opens_document
from elit_bert.corpus.reading import Reader
from elit_bert.corpus.rendering import numbered
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.span_labels import OUTSIDE
from elit_bert.corpus.words import BLANK, Token
from elit_bert.errors import InputError, missing_package

_FEATS = re.compile(r"[^=|]+=[^=|]+(\|[^=|]+=[^=|]+)*")
# The relations of the words before and after a noun that belong to its chunk.
_BEFORE_NOUN = {"det", "amod", "nummod", "compound", "nmod", "clf", "flat"}
_AFTER_NOUN = {"flat", "fixed", "goeswith", "compound", "nummod", "amod"}


def to_pandas(sentences: Source) -> Any:
    """Build a pandas DataFrame with a row for each word.

    Args:
        sentences: A file or a folder that `predict` wrote, or any other corpus; or a `Sentence` or
            several, such as the result of `read` or `predict`.

    Returns:
        A DataFrame with the columns `document`, `sentence` (its index, from 0), `id` (the word's
        number, from 1), `form`, `lemma`, `upos`, `xpos`, `feats`, `head`, `deprel`, `deps`, `misc`,
        `start` and `end` (character offsets), `sent_id`, `head_form`, `head_lemma` and `head_upos`.
        Then come any further columns of a column file, and the fields of the sentences' metadata.
        A value that is not given is missing.

    Raises:
        ElitBertError: If pandas is not installed.
    """
    try:
        import pandas
    except ImportError:
        raise missing_package("pandas", "to_pandas") from None
    rows: list[list[Any]] = []
    others, metadata = [], []  # of each word
    for index, sentence in enumerate(numbered(_read(sentences), 0)):
        rows += word_rows(sentence, index, joins_misc=False)
        others += [dict(token.other) for token in sentence]
        metadata += [sentence.metadata] * len(sentence)
    # Left to itself, pandas makes floats of whole numbers with gaps, and rounds long ids.
    frame = pandas.DataFrame(rows, columns=list(NAMES), dtype=object)
    for of_words in (others, metadata):
        fields = dict.fromkeys(chain.from_iterable(of_words))
        for field, column in zip(fields, field_columns(fields, set(frame.columns)), strict=True):
            frame[column] = pandas.Series([each.get(field) for each in of_words], dtype=object)
    numbers = dict.fromkeys(("sentence", "id", "start", "end"), "int64") | {"head": "Int64"}
    frame["document"] = frame["document"].infer_objects()
    return frame.astype(numbers)


def _read(source: Source) -> Iterator[Sentence]:
    return Reader().read(with_folders_listed(source))


@dataclass
class _DocToken:
    """A token of a Doc. Each attribute is named as the argument of `Doc` that lists its values."""

    words: str
    spaces: bool = False
    lemmas: str = ""
    pos: str = ""
    tags: str = ""
    morphs: str = ""
    heads: int | None = None
    deps: str = ""
    sent_starts: bool = False
    ents: str | None = None


def to_spacy(sentences: Source, vocab: Any = None) -> Iterator[Any]:
    """Convert sentences to spaCy's Docs, with their tags, lemmas, trees and entities.

    Args:
        sentences: A file, a folder, a `Sentence` or several, as for `to_pandas`.
        vocab: The vocabulary of a spaCy pipeline, such as `nlp.vocab`, to use the Docs with that
            pipeline or its matchers. By default it is a blank one.

    Returns:
        An iterator with a Doc for each document, and for each sentence of a corpus that belongs
        to none. `doc.user_data["id"]` is the document's id, and `doc.user_data["metadata"]` has
        its other fields.

    Raises:
        ElitBertError: If spaCy is not installed.
    """
    try:
        import spacy
        from spacy.parts_of_speech import IDS
        from spacy.tokens import Doc
    except ImportError:
        raise missing_package("spacy", "to_spacy") from None
    vocab = spacy.blank("xx").vocab if vocab is None else vocab

    def as_doc(document: list[Sentence]) -> Any:
        words = _doc_tokens(document, IDS)
        columns = {name: [getattr(word, name) for word in words] for name in vars(words[0])}
        is_parsed = any(token.has("head") for sentence in document for token in sentence)
        # spaCy finds the sentences in the heads, if there are any.
        for unused in ["sent_starts"] if is_parsed else ["heads", "deps"]:
            del columns[unused]
        given = {"id": document[0].document, "metadata": dict(document[0].metadata)}
        doc = Doc(vocab, user_data=given, **columns)
        doc.noun_chunks_iterator = noun_chunks
        return doc

    return map(as_doc, _documents(_read(sentences)))


def _documents(sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    """Group the sentences that go into one Doc."""
    held: list[Sentence] = []
    for sentence in filter(len, sentences):
        if held and not _continues(held[-1], sentence):
            yield held
            held = []
        held.append(sentence)
    if held:
        yield held


def _continues(last: Sentence, sentence: Sentence) -> bool:
    """Say whether a sentence belongs to the same Doc as the last one."""
    if sentence.document != last.document or opens_document(sentence):
        return False
    return sentence.document is not None or sentence.start >= last.end


def _doc_tokens(document: list[Sentence], known_tags: Container[str]) -> list[_DocToken]:
    """List a Doc's tokens. As in spaCy, runs of spaces are tokens, so `token.idx` is an offset."""
    words: list[_DocToken] = []
    end = 0
    for sentence in document:
        places, first = [], len(words)
        for token, gap in zip(
            sentence, _spaces_before(sentence, end if words else None), strict=True
        ):
            if gap and words:
                words[-1].spaces, gap = True, gap - 1
            if gap:
                # It hangs on the word before it, or at the very start on the one after.
                words.append(
                    _DocToken(
                        " " * gap, pos="SPACE", heads=len(words) - 1 if words else 1, deps="dep"
                    )
                )
            places.append(len(words))
            words.append(_DocToken(token.form, False, *spacy_tags(token, known_tags)))
        words[places[0] if first else 0].sent_starts = True
        _mark_entities(sentence, words, places)
        for token, place in zip(sentence, places, strict=True):
            if token.head == 0:
                words[place].heads, words[place].deps = place, "ROOT"
            elif token.head is not None:
                words[place].heads = places[token.head - 1]
                words[place].deps = _or_empty(token.deprel) or "dep"
        end = sentence.end
    return words


def spacy_tags(token: Token, known_tags: Container[str]) -> tuple[str, str, str, str]:
    """Return a word's lemma, UPOS, XPOS and features, with "" for what spaCy would refuse.

    Args:
        token: The word.
        known_tags: The UPOS tags that spaCy allows.
    """
    upos = token.upos if token.upos in known_tags else ""
    features = token.feats if _FEATS.fullmatch(token.feats) else ""
    return _or_empty(token.lemma), upos, _or_empty(token.xpos), features


def _mark_entities(sentence: Sentence, words: list[_DocToken], places: list[int]) -> None:
    """Set BIO labels. `places` has the index in `words` of each word of the sentence."""
    for token, place in zip(sentence, places, strict=True):
        words[place].ents = OUTSIDE if token.has("ner") else None
    for entity in sentence.labelled_spans("ner"):
        first, last = places[entity.words[0]], places[entity.words[-1]]
        for place in range(first, last + 1):  # with the spaces among its words
            words[place].ents = f"{'B' if place == first else 'I'}-{entity.label or 'ENTITY'}"


def _spaces_before(sentence: Sentence, end: int | None) -> Iterator[int]:
    """Yield the number of spaces before each word. `end` is that of the sentence before."""
    spans = sentence.spans()
    if end is None or sentence.start < end:  # A corpus's sentences have no offsets.
        end = 0 if end is None else sentence.start - 1
    for token in sentence.surface():
        start, stop = spans[token.words[0]]
        yield start - end
        is_spelled_out = "".join(sentence[index].form for index in token.words) == token.form
        yield from [0 if is_spelled_out else 1] * (len(token.words) - 1)
        end = stop


def _or_empty(value: str) -> str:
    return "" if value == BLANK else value


def noun_chunks(words: Any) -> Iterator[tuple[int, int, int]]:
    """Yield the start, end and label of each base noun phrase, as spaCy does, from UD's labels.

    A chunk is a noun or a pronoun with its determiners and the modifiers beside it, without
    prepositions and clauses.

    Args:
        words: A spaCy Doc or Span.
    """
    from spacy.util import filter_spans

    doc, chunks = words.doc, []
    if not doc.has_annotation("DEP"):
        raise InputError("noun chunks need trees, and these sentences have none")
    for noun in (word for word in words if word.pos_ in ("NOUN", "PROPN", "PRON")):
        first = last = noun.i
        for child in reversed(list(noun.lefts)):
            if main_relation(child.dep_) in _BEFORE_NOUN:
                first = child.left_edge.i
            elif not (child.is_punct or child.is_space):
                break
        for child in noun.rights:
            is_short = all(word.is_space for word in child.rights)
            if main_relation(child.dep_) in _AFTER_NOUN and is_short:
                last = child.i
            elif not (child.is_punct or child.is_space):
                break
        chunks.append(doc[first : last + 1])
    label = doc.vocab.strings.add("NP")
    for chunk in filter_spans(chunks):  # Of nested ones, the longest.
        yield chunk.start + chunk[0].is_space, chunk.end, label
