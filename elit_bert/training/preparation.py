"""The steps before training: check the corpus, choose the dev data, and decide `auto` settings."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from elit_bert.config import Config
from elit_bert.corpus.columns import COLUMN_NAMES, TAG_COLUMNS
from elit_bert.corpus.contents import has_column
from elit_bert.corpus.limits import Limits, word_limit
from elit_bert.corpus.raw_text import has_plain_lemmas, plain, plain_copy
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK
from elit_bert.embeddings import coverage
from elit_bert.embeddings.bert.families import BEST_TRANSFORMERS, check_pooling, language_kind
from elit_bert.embeddings.bert.hub import hub_name
from elit_bert.embeddings.features import Vocabularies, word_key
from elit_bert.errors import InputError
from elit_bert.models.sources import Sources
from elit_bert.scoring.scorers import default_scorer
from elit_bert.storage.files import digest
from elit_bert.storage.privacy import without_folders
from elit_bert.tasks.base import COMBINATIONS, Task
from elit_bert.tasks.catalog import find_task
from elit_bert.tasks.lemmas import LEXICON, RARE_FORMS
from elit_bert.tasks.single_relations import SINGLE_RELATIONS
from elit_bert.tasks.tree import ArcLabels

log = logging.getLogger(__name__)

Item = TypeVar("Item")

_MIN_SENTENCES_TO_HOLD_OUT = 100
_HELD_OUT_SHARE, _MAX_HELD_OUT = 0.1, 1000
# The splits of real treebanks share short sentences, which hold up to 2% of their words.
_MOST_SHARED = 0.2
# Any dev file has some new labels of these kinds, so they get no warning.
_OPEN_LABEL_KINDS = ("lemma", LEXICON, RARE_FORMS, "feats", COMBINATIONS, SINGLE_RELATIONS)
_LABELS_SHOWN = 10


def name_sources(sentences: Sequence[Sentence], with_folders: bool = True) -> str:
    """Return the names of the sentences' files, for a message."""
    sources = list(dict.fromkeys(s.source for s in sentences if s.source))
    return ", ".join(sources if with_folders else map(without_folders, sources)) or (
        "the given sentences"
    )


def training_limits(
    task_name: str, config: Config, sentences: Sequence[Sentence], max_words: int | None
) -> Limits:
    """Return the limits for a model that is yet to be trained on `sentences`."""
    learns_arcs = find_task(task_name).learns_arcs(config, sentences)
    return Limits(word_limit(max_words, learns_arcs or config.encoder.attention_size > 0))


def valid_sentences(
    task: Task, sentences: Sequence[Sentence], skip_invalid: bool
) -> list[Sentence]:
    """Return the sentences that the task can train on. Others are an error unless skipped."""
    valid = []
    for sentence in sentences:
        fault = task.fault(sentence) if sentence.tokens else "it has no words"
        if fault is None:
            valid.append(sentence)
        elif not skip_invalid:
            raise InputError(
                f"{sentence.describe()} cannot be trained on: {fault}. "
                "Correct it, or pass --skip-invalid to leave such sentences out"
            )
    if skipped := len(sentences) - len(valid):
        log.warning("left out %d invalid of %d training sentences", skipped, len(sentences))
    if not valid:
        raise InputError("there are no sentences to train on")
    _warn_of_missing_words(valid)
    return valid


def _warn_of_missing_words(sentences: Sequence[Sentence]) -> None:
    """Warn of a treebank that is distributed without its text, with `_` for each word.

    That is no error, since a delexicalized parser is trained on such a file on purpose.
    """
    words, blanks = Counter[str](), Counter[str]()
    for sentence in sentences:
        words[sentence.source] += len(sentence)
        blanks[sentence.source] += sentence.forms.count(BLANK)
    for source, count in blanks.items():
        if 2 * count > words[source]:
            log.warning(
                "%d of the %d words in %s are `_`, and a model learns nothing about real words "
                "from those; if the treebank comes without its text, merge the text in first",
                *(count, words[source], source or "the given sentences"),
            )


def choose_dev(
    train: list[Sentence], dev: list[Sentence] | None
) -> tuple[list[Sentence], list[Sentence], str]:
    """Return the training data, the dev data, and what a score on that dev data is called.

    It is a `training` score if the dev data is largely training data, and else a `dev` score.
    """
    if dev is None:
        train, dev = hold_out(train, lambda sentence: " ".join(sentence.forms))
        return train, dev, "training" if dev is train else "dev"
    if overlap := describe_overlap(train, dev):
        log.warning("%s, so the score on them is a training score, not a dev score", overlap)
    return train, dev, "training" if overlap else "dev"


def hold_out(items: list[Item], text: Callable[[Item], str]) -> tuple[list[Item], list[Item]]:
    """Split off dev data when none is given: about a tenth, up to a limit.

    A sentence's text decides its side, so copies stay together, and no training sentence moves
    to dev when the corpus grows, is corrected or is put in another order.
    """
    draws = [int(digest(text(item))[:8], 16) / 16**8 for item in items]
    bound = min([_HELD_OUT_SHARE, *sorted(set(draws))[_MAX_HELD_OUT : _MAX_HELD_OUT + 1]])
    dev = [item for item, draw in zip(items, draws, strict=True) if draw < bound]
    if len(items) < _MIN_SENTENCES_TO_HOLD_OUT or not 0 < len(dev) < len(items):
        log.warning("no --dev, and too few sentences to spare: the scores are training scores")
        return items, items
    log.info("no --dev: holding out %d of %d training sentences", len(dev), len(items))
    return [item for item, draw in zip(items, draws, strict=True) if draw >= bound], dev


def describe_overlap(train: Sequence[Sentence], scored: Sequence[Sentence]) -> str | None:
    """Say how much of some dev or test data is training data, or None if too little to matter."""
    seen = set(map(_spelling, train))
    texts = list(map(_spelling, scored))
    if not is_largely_within(texts, seen):
        return None
    shared = sum(text in seen for text in texts)
    return (
        f"{shared} of the {len(texts)} sentences in {name_sources(scored)} are in the training data"
    )


def _spelling(sentence: Sentence) -> str:
    """Return a sentence's text without case, spacing or the shape of its quotation marks."""
    return plain("".join(sentence.forms)).casefold()


def is_largely_within(texts: Sequence[str], training_texts: Iterable[str]) -> bool:
    """Say whether more of `texts`, by length, is in the training texts than chance explains."""
    seen = set(training_texts)
    return sum(len(text) for text in texts if text in seen) > _MOST_SHARED * sum(map(len, texts))


def settle_config(task: Task, config: Config, sentences: Sequence[Sentence]) -> Config:
    """Check the settings against the training data, and give each `auto` setting its value."""
    source = name_sources(sentences)
    config = task.fit_config(config, sentences, source)
    inputs = config.inputs
    settled: dict[str, object] = {}
    _check_inputs(config)
    if inputs.bert == "auto":
        kind = language_kind(inputs.language, sentences)
        settled["inputs.bert"] = getattr(task.transformers, kind)
        log.info(
            "no --bert: using the %s transformer %s (--language changes that, and --bert none "
            "trains without)",
            kind if kind == "multilingual" else kind.title(),
            settled["inputs.bert"],
        )
    if inputs.int8_prediction == "auto":  # Others may lose more: XLM-R lost 0.3 LAS.
        bert = hub_name(str(settled.get("inputs.bert", inputs.bert)))
        settled["inputs.int8_prediction"] = bert == BEST_TRANSFORMERS.english
    if inputs.word_key == "lemma" and not has_column(sentences, "lemma"):
        settled["inputs.word_key"] = "lowercase"
        log.info("%s has no lemmas, so lower-cased forms stand in", source)
    for asked in {"none": (), "both": TAG_COLUMNS}.get(inputs.tags, (inputs.tags,)):
        wanted = TAG_COLUMNS[::-1] if asked == "auto" else (asked,)
        if not (present := [column for column in wanted if has_column(sentences, column)]):
            raise InputError(
                f"these settings read {' or '.join(COLUMN_NAMES[c] for c in wanted)}, which "
                f"{source} lacks; use --preset fast or --set inputs.tags=none"
            )
        if asked == "auto":
            settled["inputs.tags"] = present[0]
    if config.training.scorer == "auto":
        settled["training.scorer"] = default_scorer(sentences[0].format)
    return config.updated(settled)


def _check_inputs(config: Config) -> None:
    """Refuse input settings that do not go together."""
    inputs, join_at = config.inputs, config.encoder.bert_after_layer
    check_pooling(inputs.pooling)
    has_bert, has_flair = inputs.bert != "none", inputs.flair_forward != "none"
    if has_flair != (inputs.flair_backward != "none"):
        raise InputError("Flair needs both of its models: --flair FORWARD BACKWARD")
    if not inputs.words and (not (has_bert or has_flair) or inputs.vectors != "none"):
        raise InputError("inputs.words=false needs --bert or --flair, and takes no --vectors")
    if join_at and not (has_bert and (inputs.words or has_flair)):
        raise InputError("encoder.bert_after_layer needs BERT, and word inputs for it to join")
    if join_at and inputs.mix_layers:
        raise InputError("encoder.bert_after_layer and inputs.mix_layers do not go together")
    if config.fine_tuning.layers and not has_bert:
        raise InputError("--fine-tune needs a transformer, so it does not go with --bert none")
    if config.fine_tuning.layers and inputs.mix_layers:
        raise InputError("--fine-tune and inputs.mix_layers do not go together")
    if join_at >= config.encoder.layers:
        raise InputError(
            f"encoder.bert_after_layer is {join_at}, so encoder.layers must be above that, "
            f"not {config.encoder.layers}"
        )


def in_plain_forms(
    config: Config, train: list[Sentence], dev: list[Sentence]
) -> tuple[Config, list[Sentence], list[Sentence]]:
    """Normalize the words as prediction will, if `inputs.plain_forms` is set."""
    if not config.inputs.plain_forms:
        return config, train, dev
    if config.head.lemmas and config.head.plain_lemmas == "auto" and not has_plain_lemmas(train):
        config = config.updated({"head.plain_lemmas": False})
    return config, list(map(plain_copy, train)), list(map(plain_copy, dev))


def check_dev(task: Task, config: Config, labels: Vocabularies, dev: Sequence[Sentence]) -> None:
    """Fail before training if the dev data cannot be scored, and warn of its unknown labels."""
    available = task.count(config, dev, dev)
    if missing := [metric for metric in task.metrics(labels) if metric not in available]:
        raise InputError(
            f"cannot score {' and '.join(missing).upper()} on {name_sources(dev)}: it is empty or "
            f"lacks that annotation, or the scorer {config.training.scorer} has no such score"
        )
    if not task.reads_text:
        _warn_of_unseen_labels(task, labels, task.collect_labels(config, dev))


def _warn_of_unseen_labels(task: Task, known: Vocabularies, in_dev: Vocabularies) -> None:
    unseen: dict[str, set[str]] = defaultdict(set)  # by column
    for kind in sorted(kind for kind in in_dev if not kind.endswith(_OPEN_LABEL_KINDS)):
        column = kind
        if kind.endswith(ArcLabels._fields):
            column = "edges" if task.name == "graph" or kind.startswith("graph.") else "deprel"
        for label in set(in_dev[kind]).difference(known.get(kind, ())):
            unseen[column].add(label)
    for column, labels in unseen.items():
        listed = ", ".join(map(repr, sorted(labels)[:_LABELS_SHOWN]))
        if len(labels) > _LABELS_SHOWN:
            listed += f" and {len(labels) - _LABELS_SHOWN} more"
        log.warning(
            "the dev data has %s that are not in the training data, and so count as wrong: %s",
            *(COLUMN_NAMES.get(column, f"{column} labels"), listed),
        )


def warn_of_poor_coverage(sources: Sources, config: Config, train: Sequence[Sentence]) -> None:
    """Warn if the static vectors or the transformer know too few of the training words."""
    tokens = [token for sentence in train for token in sentence]
    if sources.static:
        coverage.warn_if_unsound(sources.static, [word_key(t, config.inputs) for t in tokens])
    if sources.bert:
        coverage.warn_if_unknown(sources.bert, (token.form for token in tokens))
