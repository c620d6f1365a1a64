"""Record where a sentence's values come from: which were predicted, and from which document.

`evaluate` must know which columns were only copied from a model's input, since a copied gold
column would score 100. In memory the record is `Sentence.steps`. In a file it is a comment, called
the note, such as `# predicted = UPOS XPOS, then HEAD DEPREL from XPOS`. A format without comments
gets the same text in a hidden file beside it.
"""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import filterfalse
from operator import attrgetter
from pathlib import Path

from elit_bert.corpus.sentence import DocumentId, PredictionStep, Sentence
from elit_bert.corpus.words import BLANK
from elit_bert.storage.files import file_sha256, write_text

Steps = tuple[PredictionStep, ...]
_MISSING = frozenset({BLANK, None, ()})

# The attributes of `Token` that a model can predict, and their names in a note.
HEADINGS = {
    **{"lemma": "LEMMA", "upos": "UPOS", "xpos": "XPOS", "feats": "FEATS"},
    **{"head": "HEAD", "deprel": "DEPREL", "edges": "DEPS", "ner": "NER", "chunk": "Chunk"},
}
_ATTRIBUTES = {heading: attribute for attribute, heading in HEADINGS.items()}
_COMMENT, _THEN, _FROM, _NOTHING = "# predicted = ", ", then ", " from ", "nothing"
_HEADING = f"(?:{'|'.join(_ATTRIBUTES)}|{_NOTHING})"
_STEP = f"{_HEADING}(?: {_HEADING})*(?:{_FROM}{_HEADING}(?: {_HEADING})*)?"
_NOTE = re.compile(f"{_COMMENT}({_STEP}(?:{_THEN}{_STEP})*) *")

# A sentence with a `doc_id` keeps that and `offsets` in every format, even one without comments.
PROVENANCE = re.compile(r"# (?:doc_id = .+|offsets = [0-9]+:[0-9]+ *)")
_OFFSETS = re.compile(r"([0-9]{1,15}):([0-9]{1,15})")
_NEW_DOCUMENT = re.compile(r"# *newdoc\b")
_INTEGER_ID, _INTEGER = "# doc_id_type = integer", re.compile(r"-?[0-9]{1,20}")
_METADATA = re.compile(r'# meta::("(?:[^"\\]|\\.)*+"(?= =)|[^=]*+) ?=(.*)')  # as in the GUM corpus


def filled_columns(sentence: Sentence, columns: Iterable[str] = HEADINGS) -> frozenset[str]:
    """Return those of `columns` in which some word has a value."""
    tokens = sentence.tokens
    return frozenset(c for c in columns if not _MISSING.issuperset(map(attrgetter(c), tokens)))


def predicted_columns(steps: Steps) -> frozenset[str]:
    """Return the columns that any of the steps predicted."""
    return frozenset().union(*(step.predicted for step in steps))


def input_columns_read(steps: Steps) -> frozenset[str]:
    """Return the columns that a model read, and that no model before it had predicted."""
    return frozenset().union(
        *(step.read - predicted_columns(steps[:number]) for number, step in enumerate(steps))
    )


def with_step(steps: Steps, step: PredictionStep) -> Steps:
    """Add a step. One that did nothing, as a segmenter's, is kept only while it is alone."""
    acting = tuple(each for each in (*steps, step) if each.predicted or each.read)
    return acting or (step,)


def common_steps(first: Steps, second: Steps) -> Steps:
    """Return a record that is true of the sentences of both records."""
    if not first or not second or first == second:
        return first or second
    predicted = predicted_columns(first) & predicted_columns(second)
    return (PredictionStep(predicted, input_columns_read(first) | input_columns_read(second)),)


def drop_outdated_columns(sentence: Sentence, had_tree: bool) -> None:
    """Empty the columns that described a tree which a model has now replaced.

    `had_tree` says whether there were heads before the models ran. A graph stays if a model
    predicted it apart from the old tree.
    """
    steps = sentence.steps
    with_tree = [number for number, step in enumerate(steps) if "head" in step.predicted]
    with_graph = [number for number, step in enumerate(steps) if "edges" in step.predicted]
    if with_tree:
        sentence.clear(["projective"])
        if with_graph[-1] in with_tree[:-1] if with_graph else had_tree:
            sentence.clear(["edges"])


def clear_copied_columns(sentence: Sentence) -> Sentence:
    """Empty what was copied from a test file, in place, for a format that has no comments.

    Input that lacked the predicted columns is no test file: it may be another model's output.
    """
    if any(step.replaced_answers for step in sentence.steps):
        sentence.clear(list(filled_columns(sentence) - predicted_columns(sentence.steps)))
    return sentence


def list_columns(columns: Collection[str]) -> str:
    """Name columns as a note does, in CoNLL-U's order."""
    return " ".join(HEADINGS[c] for c in HEADINGS if c in columns) or _NOTHING


@lru_cache(maxsize=256)
def note_comment(steps: Steps) -> str:
    """Write the steps as a comment."""
    return _COMMENT + _THEN.join(
        list_columns(step.predicted) + (_FROM + list_columns(step.read) if step.read else "")
        for step in steps
    )


def parse_note(comment: str) -> Steps:
    """Return the steps that a comment states, or none if it is another comment."""
    if not (match := _NOTE.fullmatch(comment)):
        return ()
    parts = (step.partition(_FROM) for step in match[1].split(_THEN))
    return tuple(PredictionStep(_columns(filled), _columns(read)) for filled, _, read in parts)


def _columns(listed: str) -> frozenset[str]:
    return frozenset(_ATTRIBUTES[name] for name in listed.split() if name != _NOTHING)


def _take_note(sentence: Sentence) -> None:
    """Move a note from the sentence's comments to its `steps`."""
    for comment in sentence.comments:
        if steps := parse_note(comment):
            sentence.steps = steps
            sentence.comments = [other for other in sentence.comments if other != comment]


def write_note_beside(path: Path, steps: Steps) -> None:
    """Store the note for a finished file, with a digest, so that it holds for no other content."""
    if steps and path.is_file():
        write_text(_note_path(path), f"{note_comment(steps)}\n{file_sha256(path)}\n")


def _read_note_beside(path: Path) -> Steps:
    """Return the steps that were stored beside a file, unless the file has changed since."""
    with suppress(OSError, ValueError):
        comment, digest = _note_path(path).read_text(encoding="utf-8").splitlines()
        if path.is_file() and digest == file_sha256(path):
            return parse_note(comment)
    return ()


def _note_path(path: Path) -> Path:
    path = path.resolve()
    return path.with_name(f".{path.name}.predicted")


# Documents, offsets and metadata


def state_origin(sentence: Sentence, name: str, is_first: bool, is_in_record: bool) -> None:
    """Give a sentence of raw text the comments from which a reader learns its origin.

    Args:
        sentence: It has its document, offsets and metadata already.
        name: Its `sent_id`.
        is_first: Whether it opens its document.
        is_in_record: Whether its document is a row or a line of a file.
    """
    comments = [
        f"# sent_id = {name}" if comment.startswith("# sent_id") else comment
        for comment in sentence.comments
    ]
    if is_first and sentence.document is not None:
        comments.insert(0, new_document_comment(sentence.document))
        comments += [_INTEGER_ID] if isinstance(sentence.document, int) else []
    comments.append(f"# offsets = {sentence.start}:{sentence.end}")
    if is_in_record:
        comments.append(f"# doc_id = {_as_comment_value(str(sentence.document))}")
    if sentence.gaps:
        comments.append("# gaps = " + " ".join(f"{at}:{size}" for at, size in sentence.gaps))
    sentence.comments = comments + _metadata_comments(sentence.metadata)


def sentence_id(sentence: Sentence) -> str:
    """Return the `sent_id` of a sentence, or else its number."""
    return sentence.comment("sent_id") or "-".join(map(str, sentence.number))


def new_document_comment(document: DocumentId) -> str:
    """Return CoNLL-U's comment for the first sentence of a document."""
    return f"# newdoc id = {_as_comment_value(str(document))}"


def opens_document(sentence: Sentence) -> bool:
    """Say whether `# newdoc` or `-DOCSTART-` stands before the sentence."""
    return bool(sentence.document_start) or any(map(_NEW_DOCUMENT.match, sentence.comments))


def with_documents(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    """Give a file's sentences the documents, offsets, metadata and predicted columns it states.

    A document without an id has its number in the file. A sentence that states no metadata has
    that of its document's first sentence.
    """
    document: DocumentId | None = None
    metadata: dict[str, str] = {}
    count, has_integer_id = 0, False
    steps_of_file: Steps | None = None
    for sentence in sentences:
        if steps_of_file is None:
            steps_of_file = _read_note_beside(Path(sentence.source))
        sentence.steps = steps_of_file
        _take_note(sentence)
        if sentence.format != "jsonl":  # There they are fields, which the reader has taken.
            if opens_document(sentence):
                count, has_integer_id = count + 1, _INTEGER_ID in sentence.comments
                document = _stated_id(sentence, "newdoc id", has_integer_id)
                document = count if document is None else document
                metadata = _stated_metadata(sentence)
            own = _stated_id(sentence, "doc_id", has_integer_id)
            sentence.document = document if own is None else own
            sentence.metadata = _stated_metadata(sentence) or dict(metadata)
        _take_offsets(sentence)
        yield sentence


class OriginComments:
    """Adds the comments without which a reader would misplace the sentences of one CoNLL-U file.

    They lack where a user has picked some sentences out of a document, or has set their metadata.
    """

    def __init__(self, continues_file: bool) -> None:
        self._continues_file = continues_file
        # What `with_documents` will assume for a sentence that states nothing.
        self._document: DocumentId | None = None
        self._metadata: dict[str, str] = {}

    def completed(self, sentence: Sentence) -> Sentence:
        """Return the file's next sentence, or a copy of it with more comments."""
        document, metadata, comments = sentence.document, sentence.metadata, sentence.comments
        if self._continues_file:
            self._document, self._metadata, self._continues_file = document, metadata, False
        is_first = opens_document(sentence)
        if not is_first and document is not None and document != self._document:
            is_first = not sentence.comment("doc_id")
            comments = [new_document_comment(document), *comments] if is_first else comments
        if metadata != (_stated_metadata(sentence) or ({} if is_first else self._metadata)):
            comments = [*filterfalse(_METADATA.fullmatch, comments), *_metadata_comments(metadata)]
        if is_first:
            self._document, self._metadata = document, metadata
        return sentence if comments is sentence.comments else replace(sentence, comments=comments)


def _stated_id(sentence: Sentence, key: str, is_integer: bool) -> DocumentId | None:
    if not (stated := sentence.comment(key)):
        return None
    return int(stated) if is_integer and _INTEGER.fullmatch(stated) else _from_comment_value(stated)


def _take_offsets(sentence: Sentence) -> None:
    if not (stated := _OFFSETS.fullmatch(sentence.comment("offsets") or "")):
        return
    gaps = [(int(at), int(size)) for at, size in _OFFSETS.findall(sentence.comment("gaps") or "")]
    # Where the lengths differ, the format has lost the spacing, and no word can be placed.
    if int(stated[2]) - int(stated[1]) == len(sentence.text) + sum(size for _, size in gaps):
        sentence.offset, sentence.gaps = int(stated[1]), tuple(gaps)


def _metadata_comments(metadata: Mapping[str, str]) -> list[str]:
    return [
        f"# meta::{json.dumps(name) if '=' in name else _as_comment_value(name)}"
        f" = {_as_comment_value(str(value))}"
        for name, value in metadata.items()
    ]


def _stated_metadata(sentence: Sentence) -> dict[str, str]:
    matches = filter(None, map(_METADATA.fullmatch, sentence.comments))
    return {
        _unquoted(match[1]) if "=" in match[1] else _from_comment_value(match[1].strip()): (
            _from_comment_value(match[2].strip())
        )
        for match in matches
    }


def _as_comment_value(text: str) -> str:
    """Return a text as it is, or as a JSON string if a comment would not hold it exactly."""
    spaced = " ".join(re.split("[\t\r\n]", text))
    is_readable = spaced.isprintable() and unicodedata.is_normalized("NFC", spaced)
    if is_readable and text and text == spaced.strip() == _from_comment_value(text):
        return text
    return json.dumps(text, ensure_ascii=not is_readable)


def _from_comment_value(written: str) -> str:
    """Undo `_as_comment_value`. Quotation marks that were not needed are part of the text."""
    text = _unquoted(written)
    return text if text == written or _as_comment_value(text) == written else written


def _unquoted(written: str) -> str:
    with suppress(ValueError):
        return json.loads(written) if written[:1] == written[-1:] == '"' else written
    return written
