"""Make a teacher ready for raw text."""

import logging
from collections.abc import Callable, Sequence

from elit_bert.corpus.sentence import Sentence, content_digest
from elit_bert.gluon.backend import Context
from elit_bert.inputs.bert.defaults import language_kind
from elit_bert.models.model import Model
from elit_bert.models.pipeline import Pipeline
from elit_bert.storage.cache import cache_folder
from elit_bert.tasks.catalog import preset_config
from elit_bert.tasks.segmenter.examples import is_unspaced_corpus, shows_spacing
from elit_bert.training.fitting import fit

log = logging.getLogger(__name__)


def with_segmenter(
    teacher: Pipeline,
    train: list[Sentence],
    language: str,
    english: Callable[[], Model],
    context: Context,
) -> Pipeline:
    """A teacher without one gets the included English one, or else one learned from `train`."""
    if teacher.reads_text:
        return teacher
    if language_kind(language, train) == "english":
        log.info("the included English segmenter divides the teacher's text")
        return Pipeline([english(), *teacher.models])
    if not (shows_spacing(train) or is_unspaced_corpus(train)):
        return teacher  # It reads a line as a sentence, and warns if that looks wrong.
    log.info("the teacher has no segmenter, so one is learned from the training data")
    return Pipeline([_learned_segmenter(train, context), *teacher.models])


def _learned_segmenter(train: Sequence[Sentence], context: Context) -> Model:
    out = cache_folder("teachers", f"segmenter-{content_digest(train, ['misc'])}")
    return fit("segmenter", preset_config("segmenter", "fast"), list(train), None, out, [context])
