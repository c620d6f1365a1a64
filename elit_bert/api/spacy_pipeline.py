"""Our models as parts of a spaCy pipeline: a tokenizer, and a component that annotates in batches.

spaCy imports this module through the package's entry points, so it loads no model by itself.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import spacy
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import DummyTokenizer, filter_spans, minibatch

from elit_bert.api.prediction import load
from elit_bert.corpus.adapters import noun_chunks, spacy_tags
from elit_bert.corpus.limits import word_limit
from elit_bert.corpus.sentence import Sentence
from elit_bert.errors import InputError
from elit_bert.storage.files import link_or_copy

if TYPE_CHECKING:
    from elit_bert.models.model import Pipeline

COMPONENT, TOKENIZER = "elit_bert", "elit_bert.Tokenizer.v1"
# In a Doc's `user_data`, the tokenizer leaves the words of each token that does not spell them.
_WORDS = "elit_bert.words"
_DOCS_PER_BATCH = 256


def build_language(name: Any, language: str | None, options: dict[str, Any]) -> Language:
    """Load models, and put them into a blank spaCy pipeline. `load_spacy` has the arguments."""
    from elit_bert.embeddings.bert.families import ENGLISH_WORDS

    pipeline = load([name], **options)
    if language is None:
        words = set(map(str.lower, pipeline.vocabulary()))
        language = "en" if words >= ENGLISH_WORDS else "zh" if words >= {"的", "是"} else "xx"
    tokenizer = {"nlp": {"tokenizer": {"@tokenizers": TOKENIZER}}}
    nlp = spacy.blank(language, config=tokenizer if pipeline.reads_text else {})
    if not pipeline.reads_text:
        nlp.add_pipe("sentencizer")
    stored = {k: str(v) if isinstance(v, Path) else v for k, v in options.items()}
    if pipeline.dictionary:
        stored["dictionary"] = list(pipeline.dictionary.terms)
    config = {"model": name if _is_included(name) else None, "options": stored}
    nlp.add_pipe(COMPONENT, config=config).pipeline = pipeline
    return nlp


def _is_included(name: object) -> bool:
    from elit_bert.models.folder import is_pipeline

    return isinstance(name, str) and is_pipeline(name) and not Path(name).exists()


@Language.factory(
    COMPONENT,
    default_config={"model": "english", "options": {}},
    assigns=[
        *("token.lemma", "token.pos", "token.tag", "token.morph", "token.head", "token.dep"),
        *("doc.sents", "doc.ents"),
    ],
)
def make_component(
    nlp: Language, name: str, model: str | None, options: dict[str, Any]
) -> "Component":
    """Build the component for `nlp`, under a `name`. `model` and `options` go to `load`."""
    nlp.vocab.get_noun_chunks = noun_chunks  # spaCy's own function expects other labels.
    return Component(model, options)


@spacy.registry.tokenizers(TOKENIZER)
def make_tokenizer() -> Any:
    """Return the function that builds the tokenizer of a spaCy pipeline."""
    return Tokenizer


class Tokenizer(DummyTokenizer):
    """Finds a text's tokens and sentences with the component's segmenter.

    The Doc's text is exactly the given one. So a multiword token that its words do not spell, such
    as German "im", stays one token.
    """

    def __init__(self, nlp: Language) -> None:
        self.vocab, self._nlp = nlp.vocab, nlp

    def __call__(self, text: str) -> Doc:
        """Return a Doc of `text`, with its sentences marked."""
        tokens: list[str] = []
        spaces: list[bool] = []
        firsts, unspelled, done = {0}, {}, 0

        def add(end: int, words: list[str]) -> None:
            nonlocal done
            if words != (token := text[done:end]).split():
                unspelled[f"{done}:{end}"] = words
            tokens.append(token)
            spaces.append(False)
            done = end

        def skip_to(start: int) -> None:
            nonlocal done
            if tokens and done < start and text[done] == " ":
                spaces[-1], done = True, done + 1
            if done < start:  # As in spaCy, other space is a token too.
                add(start, [])

        for count, sentence in enumerate(self._nlp.get_pipe(COMPONENT).segment(text)):
            for place, (start, end, words) in enumerate(_written_tokens(sentence)):
                skip_to(start)
                if count and not place:
                    firsts.add(len(tokens))
                add(end, words)
        skip_to(len(text))
        starts = [index in firsts for index in range(len(tokens))]
        user_data = {_WORDS: unspelled} if unspelled else {}
        return Doc(self.vocab, tokens, spaces, user_data=user_data, sent_starts=starts)


def _written_tokens(sentence: Sentence) -> Iterator[tuple[int, int, list[str]]]:
    """Yield the start, the end and the words of each of spaCy's tokens."""
    spans = sentence.spans()
    for token in sentence.surface():
        (start, end), words = spans[token.words[0]], [sentence[n].form for n in token.words]
        if "".join(words) == token.form and end - start == len(token.form):
            for word, stop in zip(words, accumulate(map(len, words)), strict=True):
                yield start + stop - len(word), start + stop, [word]
        else:
            yield start, end, words


class _DocSentence(NamedTuple):
    """A sentence of a Doc, as the models take it."""

    span: Span
    words: list[str]
    places: list[int]  # for each word, the index of its token in the Doc


class Component:
    """Fills Docs with tags, lemmas, trees and entities. Chunks go to `doc.spans["chunks"]`."""

    def __init__(self, model: str | None, options: dict[str, Any]) -> None:
        self._model, self._options = model, options

    @cached_property
    def pipeline(self) -> "Pipeline":
        """The models. They load at first use, since `from_disk` may say where they are."""
        if self._model is None:
            raise InputError("this spaCy pipeline has no models; save it with nlp.to_disk")
        return load([self._model], **self._options)

    def segment(self, text: str) -> list[Sentence]:
        """Return the sentences of `text`, without annotation."""
        if not (segmenters := [model for model in self.pipeline.models if model.reads_text]):
            raise InputError(f"the tokenizer {TOKENIZER} needs a pipeline with a segmenter")
        most = word_limit(None, self.pipeline.is_quadratic)
        return segmenters[0](text, max_words=most, dictionary=self.pipeline.dictionary)

    def __call__(self, doc: Doc) -> Doc:
        """Annotate a `doc` in place, and return it."""
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = _DOCS_PER_BATCH) -> Iterator[Doc]:
        """Annotate `docs` in place. The sentences of `batch_size` of them go through together."""
        columns = self.pipeline.columns
        for batch in minibatch(docs, batch_size):
            sentences = list(map(_sentences_of, batch))
            found = iter(self.pipeline([each.words for each in chain(*sentences)]))
            for doc, of_doc in zip(batch, sentences, strict=True):
                _annotate(doc, [(each, next(found)) for each in of_doc], columns)
                yield doc

    def to_disk(self, path: str | Path, *, exclude: Sequence[str] = ()) -> None:
        """Copy the models to the folder `path`, unless they are included. `exclude` is unused."""
        from elit_bert.models.folder import list_models
        from elit_bert.models.model import MODEL_FILES

        if _is_included(self._model):
            return
        models = {f"{n}-{model.task}": model for n, model in enumerate(self.pipeline.models, 1)}
        for name, model in models.items():
            for file in (file for file in MODEL_FILES if (model.folder / file).exists()):
                link_or_copy(model.folder / file, Path(path, name, file))
        list_models(Path(path), list(models))

    def from_disk(self, path: str | Path, *, exclude: Sequence[str] = ()) -> "Component":
        """Load the models that `to_disk` put in the folder `path`. `exclude` is unused."""
        if Path(path).is_dir() and not _is_included(self._model):
            self._model = str(Path(path).resolve())
            self.pipeline = load([self._model], **self._options)
        return self


def _sentences_of(doc: Doc) -> list[_DocSentence]:
    """List a Doc's sentences. If it marks none, it is one."""
    unspelled, sentences = doc.user_data.get(_WORDS, {}), []
    for span in doc.sents if doc.has_annotation("SENT_START") else [doc[:]]:
        sentences.append(sentence := _DocSentence(span, [], []))
        for token in span:
            usual = [] if token.is_space else [token.text]
            words = unspelled.get(f"{token.idx}:{token.idx + len(token)}", usual)
            sentence.words.extend(words)
            sentence.places.extend([token.i] * len(words))
    return sentences


def _annotate(doc: Doc, sentences: list[tuple[_DocSentence, Sentence]], columns: list[str]) -> None:
    """Copy the predicted `columns` of each sentence to its tokens."""
    arcs = [(0, "ROOT")] * len(doc)  # how far away each token's head is, and its label
    spans: dict[str, list[Span]] = {column: [] for column in ("ner", "chunk") if column in columns}
    for (span, _, places), sentence in sentences:
        shown = _highest_words(sentence, places)
        previous = places[0] if places else span.start
        for token in span:
            if token.i not in shown:  # Space hangs on the word before it.
                token.pos_, token.tag_, token.lemma_ = "SPACE", "_SP", token.text
                arcs[token.i] = (previous - token.i, "dep" if previous != token.i else "ROOT")
                continue
            word, previous = sentence[shown[token.i]], token.i
            lemma, pos, tag, features = spacy_tags(word, spacy.parts_of_speech.IDS)
            token.lemma_, token.pos_ = lemma or token.lemma_, pos or token.pos_
            token.tag_ = tag or token.tag_
            if "feats" in columns:
                token.set_morph(features)
            if word.head:
                arcs[token.i] = (places[word.head - 1] - token.i, word.deprel)
        for column, found in spans.items():
            for each in sentence.labelled_spans(column):
                first, last = places[each.words[0]], places[each.words[-1]]
                found.append(Span(doc, first, last + 1, each.label or "ENTITY"))
    if "head" in columns and arcs:
        values = np.array(
            [(far % 2**64, doc.vocab.strings.add(dep)) for far, dep in arcs], "uint64"
        )
        doc.from_array(["HEAD", "DEP"], values)
    if "ner" in spans:  # The entities that an earlier component has set stay.
        free = [new for new in spans["ner"] if not any(token.ent_type for token in new)]
        doc.set_ents([*doc.ents, *filter_spans(free)])
    if "chunk" in spans:
        doc.spans["chunks"] = spans["chunk"]


def _highest_words(sentence: Sentence, places: list[int]) -> dict[int, int]:
    """Choose the word whose annotation each token shows: of several, the nearest to the root."""

    def depth(index: int) -> int:
        steps = 0
        while head := sentence[index].head:
            index, steps = head - 1, steps + 1
        return steps

    shown: dict[int, int] = {}
    for index, place in enumerate(places):
        shown[place] = min(shown[place], index, key=depth) if place in shown else index
    return shown
