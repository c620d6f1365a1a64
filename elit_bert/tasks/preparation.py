"""Before training: check the corpus, and settle every setting that was left to it."""

import logging
from collections.abc import Sequence
from typing import TypeVar

from elit_bert.config import Config
from elit_bert.corpus.sentence import COLUMN_NAMES, Sentence, has_column
from elit_bert.embeddings.defaults import choose_bert
from elit_bert.errors import InputError
from elit_bert.scoring.scorers import default_scorer
from elit_bert.tasks.base import Task, Vocabularies

log = logging.getLogger(__name__)

Item = TypeVar("Item")

_MIN_SENTENCES_TO_HOLD_OUT = 100
_MAX_HELD_OUT = 1000


def name_sources(sentences: Sequence[Sentence]) -> str:
    return (
        ", ".join(dict.fromkeys(s.source for s in sentences if s.source)) or "the given sentences"
    )


def valid_sentences(
    task: Task, sentences: Sequence[Sentence], skip_invalid: bool
) -> list[Sentence]:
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
    return valid


def hold_out(sentences: list[Item]) -> tuple[list[Item], list[Item]]:
    """Split off dev data when none is given: every tenth sentence, up to a limit."""
    if len(sentences) < _MIN_SENTENCES_TO_HOLD_OUT:
        log.warning("no --dev, and too few sentences to spare: dev scores are on the training data")
        return sentences, sentences
    stride = max(10, -(-len(sentences) // _MAX_HELD_OUT))
    dev = sentences[stride - 1 :: stride]
    log.info("no --dev: holding out one training sentence in %d (%d in all)", stride, len(dev))
    return [s for number, s in enumerate(sentences, start=1) if number % stride], dev


def settle_config(task: Task, config: Config, sentences: Sequence[Sentence]) -> Config:
    source = name_sources(sentences)
    config = task.fit_config(config, sentences, source)
    inputs = config.inputs
    settled = {}
    _check_inputs(config)
    if inputs.bert == "auto":
        settled["inputs.bert"] = choose_bert(sentences)
        log.info("no --bert: using %s (--bert none trains without)", settled["inputs.bert"])
    if inputs.word_key == "lemma" and not has_column(sentences, "lemma"):
        settled["inputs.word_key"] = "lowercase"
        log.info("%s has no lemmas, so lower-cased forms stand in", source)
    if inputs.tags != "none":
        wanted = ("xpos", "upos") if inputs.tags == "auto" else (inputs.tags,)
        if not (present := [column for column in wanted if has_column(sentences, column)]):
            raise InputError(
                f"these settings read {' or '.join(COLUMN_NAMES[c] for c in wanted)}, which "
                f"{source} lacks; use --preset fast or --set inputs.tags=none"
            )
        settled["inputs.tags"] = present[0]
    if config.training.scorer == "auto":
        settled["training.scorer"] = default_scorer(sentences[0].format)
    return config.updated(settled)


def _check_inputs(config: Config) -> None:
    inputs, join_at = config.inputs, config.encoder.bert_after_layer
    has_bert, has_flair = inputs.bert != "none", inputs.flair_forward != "none"
    if has_flair != (inputs.flair_backward != "none"):
        raise InputError("Flair needs both of its models: --flair FORWARD BACKWARD")
    if not inputs.words and (not (has_bert or has_flair) or inputs.vectors != "none"):
        raise InputError("inputs.words=false needs --bert or --flair, and takes no --vectors")
    if join_at and not (has_bert and (inputs.words or has_flair)):
        raise InputError("encoder.bert_after_layer needs BERT, and word inputs for it to join")
    if join_at >= config.encoder.layers:
        raise InputError(
            f"encoder.bert_after_layer is {join_at}, so encoder.layers must be above that, "
            f"not {config.encoder.layers}"
        )


def warn_of_unseen_labels(known: Vocabularies, in_dev: Vocabularies) -> None:
    kinds = in_dev.keys() - {"lemma"}  # Any dev file has some new edit scripts.
    unseen = sorted({label for kind in kinds for label in in_dev[kind] if label not in known[kind]})
    if unseen:
        listed = " ".join(unseen[:10]) + (" ..." if len(unseen) > 10 else "")
        log.warning(
            "%d dev labels are not in the training data and count as wrong: %s", len(unseen), listed
        )
