"""Train a model or a pipeline into a folder. `_fit` shows the steps from top to bottom."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from elit_bert.config import Config, InputConfig, Settings, flatten
from elit_bert.corpus.columns import SPAN_COLUMNS, most
from elit_bert.corpus.contents import content_digest
from elit_bert.corpus.raw_text import is_unspaced
from elit_bert.corpus.sentence import Sentence
from elit_bert.embeddings.bert.checkpoint import find_checkpoint
from elit_bert.embeddings.bert.families import language_kind
from elit_bert.errors import InputError
from elit_bert.gluon.backend import Context
from elit_bert.gluon.network import Network
from elit_bert.gluon.runtime import GluonRuntime, gluon_networks
from elit_bert.inference.loading import build_network_model, load_model, with_stored_weights
from elit_bert.models.folder import (
    DESCRIPTION_FILE,
    PIPELINE_FILE,
    BertSource,
    Description,
    list_models,
    read_description,
    read_result,
)
from elit_bert.models.model import MODEL_FILES, Model, Pipeline
from elit_bert.models.network_model import NetworkModel
from elit_bert.models.sources import Sources
from elit_bert.storage.files import cache_folder, digest, file_digest, holds_record
from elit_bert.tasks.base import NetworkTask, Task, with_network_of
from elit_bert.tasks.catalog import find_task, preset_config
from elit_bert.tasks.segmenter.lexicon import shows_raw_text
from elit_bert.tasks.spans import merge_span_files
from elit_bert.training import preparation
from elit_bert.training.concealment import network_vocabularies, without_private_labels
from elit_bert.training.distillation import SilverData, text_files
from elit_bert.training.lemma_sources import LemmaSources
from elit_bert.training.loop import train_to_end
from elit_bert.training.network_trainer import (
    NetworkTrainer,
    RawTextData,
    SentenceData,
    SilverSampler,
    calibrate_stored_model,
    seed_step,
)
from elit_bert.training.run_folder import RunFolder, refuse_foreign_files
from elit_bert.training.transition import train_parser
from elit_bert.training.warm_start import WarmStart

log = logging.getLogger(__name__)


_PIPELINE_TASKS = ("segmenter", "joint")  # Each model's folder is named after its task.
# Of a pipeline's time limit, the segmenter gets this share, and at most so many minutes.
_SEGMENTER_SHARE, _SEGMENTER_MINUTES = 0.15, 5
# What changes for a segmenter that reads a transformer. Chosen on Chinese GSD's dev file.
ON_TRANSFORMER: Settings = {
    "encoder.input_dropout": 0.3,
    "encoder.residual": True,
    "encoder.size": 96,
    "encoder.dropout": 0.2,
    "training.epochs": 6,
    "training.learning_rate": 0.004,
    "training.average": 0.998,
}


def train_model(
    task: str,
    config: Config,
    train: list[Sentence],
    dev: list[Sentence] | None,
    out: Path,
    contexts: Sequence[Context],
    *,
    initial: Mapping[str, Path] | None = None,
    silver: SilverData | None = None,
    lemma_sources: LemmaSources | None = None,
    skip_invalid: bool = False,
    force: bool = False,
) -> Model | Pipeline:
    """Train a model, or the two models of a pipeline, into the folder `out`.

    Args:
        task: A task's name, or `pipeline` for a segmenter and a joint model.
        config: The settings; for a pipeline, those of its joint model.
        train: The gold training sentences.
        dev: The sentences that choose the best weights; None holds some of `train` out.
        out: The folder. If it holds an interrupted run of the same model, that run resumes.
        contexts: The devices that share each batch.
        initial: The folders of the models to go on from, by task.
        silver: A teacher, with the text that it labels for this model.
        lemma_sources: Lexicons and raw text, as evidence for lemmas.
        skip_invalid: Leave out sentences that cannot be trained on, instead of failing.
        force: Replace another model in `out`.

    Returns:
        The model or pipeline, with the weights that scored best on the dev data.
    """
    initial = initial or {}
    options: dict[str, Any] = {"skip_invalid": skip_invalid, "force": force}
    if task in ("joint", "pipeline"):
        train, dev = merge_span_files(train), dev and merge_span_files(dev)
    extras = (silver, lemma_sources)  # A segmenter takes neither.
    if task != "pipeline":
        return _fit(task, config, train, dev, out, contexts, initial.get(task), *extras, **options)
    _check_pipeline_folder(out)
    configs = _pipeline_configs(config, train, initial.get("segmenter"))
    models = [
        _fit(name, own, train, dev, out / name, contexts, initial.get(name), *extra, **options)
        for name, own, extra in zip(_PIPELINE_TASKS, configs, ((None, None), extras), strict=True)
    ]
    list_models(out, _PIPELINE_TASKS)
    return Pipeline(models)


def _fit(
    task_name: str,
    config: Config,
    train: list[Sentence],
    dev: list[Sentence] | None,
    out: Path,
    contexts: Sequence[Context],
    init: Path | None = None,
    silver: SilverData | None = None,
    lemma_sources: LemmaSources | None = None,
    *,
    skip_invalid: bool = False,
    force: bool = False,
) -> Model:
    """Train one model. These are all the steps of training, in their order."""
    refuse_foreign_files(out, MODEL_FILES)
    task, runtime = find_task(task_name), GluonRuntime(contexts[0])
    if len(contexts) > 1 and not isinstance(task, NetworkTask):
        raise InputError("a transition parser trains on one device")

    # 1. Check the corpus, and let it decide the settings that are `auto`.
    train = preparation.valid_sentences(task, train, skip_invalid)
    config = preparation.settle_config(task, config, train)
    train, dev, scored_on = preparation.choose_dev(train, dev)
    if not task.reads_text:
        config, train, dev = preparation.in_plain_forms(config, train, dev)
    treebank = train
    config, train, dev = task.prepare_corpus(config, train, dev)

    # 2. Describe the model: its embeddings, labels and vocabularies.
    start = WarmStart.open(init, config, out, runtime) if init else None
    sources = start.model.sources if start else Sources.named_in(config.inputs)
    description = describe(task, config, treebank, train, sources)
    if lemma_sources:
        lemma_sources.add_evidence(description.labels, train, dev)
    description = start.extend(description) if start else description
    metrics = task.metrics(description.labels)
    preparation.check_dev(task, config, description.labels, dev)
    preparation.warn_of_poor_coverage(sources, config, train)

    # 3. Let the teacher, if there is one, label more sentences.
    extra: list[Sentence] = []
    if silver:
        extra, description.model_labelled = silver.sentences(task, config, metrics, train, dev)
        if isinstance(task, NetworkTask):  # Its labels stay those of the gold data.
            description.vocabularies = network_vocabularies(config.inputs, [*train, *extra])
            description = start.extend(description) if start else description
        else:  # The oracle needs an action for every label, so include the teacher's.
            labelled = without_private_labels([*treebank, *extra])
            description.labels = task.collect_labels(config, labelled)

    # 4. Train, unless the folder holds the finished run. Each best model so far is saved.
    of_lemmas = lemma_sources.fingerprint() if lemma_sources else {}
    folder = RunFolder(out, _fingerprint(description, train, dev, start) | of_lemmas, scored_on)
    train = train if task.reads_text else without_private_labels([*train, *extra])
    with folder.claim(MODEL_FILES, force):
        if read_result(out) is not None:
            log.info("%s is already trained with this data and these settings", out)
        elif isinstance(task, NetworkTask):
            model = build_network_model(task, description, sources, runtime)
            with contexts[0]:  # Weights that lie on several devices are read from this one.
                marked = task.mark_unknown_values(train)
                _train_network(model, marked, dev, metrics, folder, start, contexts)
            if len(contexts) == 1:
                return with_stored_weights(model, out)
        else:
            # The parser's stages have no epochs in common, so all read one sample of `extra`.
            chosen = SilverSampler(list(map(len, train)), len(extra), config.training).epoch(0)
            train_parser(description, sources, [train[i] for i in chosen], dev, folder, contexts[0])

        # 5. Load the best model from the folder.
        return load_model(out, runtime, sources.bert.name if sources.bert else None)


def _train_network(
    model: NetworkModel,
    train: Sequence[Sentence],
    dev: Sequence[Sentence],
    metrics: list[str],
    folder: RunFolder,
    start: WarmStart | None,
    contexts: Sequence[Context],
) -> None:
    """Compute the model's inputs, initialize its network, and run the training loop."""
    config, network = model.description.config, gluon_networks(model).network
    assert isinstance(network, Network)
    model.check_input(dev)
    silver = model.description.model_labelled
    silver_count = silver.sentences if silver else 0

    def initialize(data: SentenceData) -> None:
        seed_step(config.training.seed, 0)
        network.initialize(ctx=contexts[0])
        network.measure_inputs(data.train_examples)
        if start:
            start.copy_weights(model)

    trainer: NetworkTrainer
    if config.fine_tuning.layers:
        # GluonNLP is slow to import.
        from elit_bert.training.fine_tuning import FineTuningData, FineTuningTrainer

        initialize(tuning_data := FineTuningData(model, train, dev, metrics, folder.path))
        trainer = FineTuningTrainer(tuning_data, network, config, contexts, silver_count)
    else:
        data_class = RawTextData if model.reads_text else SentenceData
        initialize(data := data_class(model, train, dev, metrics, folder.path))
        trainer = NetworkTrainer(data, network, config.training, contexts, silver_count)
    unit = "windows of text" if model.reads_text else "sentences"
    log.info("training a %s model on %d %s, on %s", model.task, len(train), unit, contexts[0])
    calibrate = partial(calibrate_stored_model, model, dev, folder.path)
    limit, keep_last = config.training.max_minutes, config.training.keep_last
    best = train_to_end(trainer, folder, limit, calibrate, keep_last)
    log.info("saved %s: %s %s %.2f", folder.path, folder.scored_on, trainer.metric, best)


def describe(
    task: Task,
    config: Config,
    treebank: Sequence[Sentence],
    train: Sequence[Sentence],
    sources: Sources,
) -> Description:
    """Build the description of a new model, with its labels and vocabularies.

    `train` is `treebank` as the model reads it; the two differ only for a segmenter. A transition
    parser collects its vocabularies later, when it trains.
    """
    static, flair, bert = sources
    return Description(
        task=task.name,
        corpus_format=train[0].format,
        bert=BertSource.of(bert) if bert else None,
        vectors_digest=static.digest if static else None,
        flair_digests=[model.digest for model in flair],
        config=config,
        labels=task.collect_labels(config, without_private_labels(treebank)),
        vocabularies=network_vocabularies(
            config.inputs, train, treebank if task.reads_text else None
        )
        if isinstance(task, NetworkTask)
        else {},
    )


def _fingerprint(
    description: Description,
    train: Sequence[Sentence],
    dev: Sequence[Sentence],
    start: WarmStart | None,
) -> dict[str, Any]:
    """Return what identifies a run: its settings, and the digests of all that it reads."""
    forward, backward = description.flair_digests or (None, None)
    clusters = Path(description.config.transition.clusters).expanduser()
    of_clusters = {"transition.clusters": file_digest(clusters)} if clusters.is_file() else {}
    of_spans = [column for column in SPAN_COLUMNS if column in description.labels]
    of_teacher: dict[str, Any] = {}
    if silver := description.model_labelled:
        text = [silver.text_digest, silver.sentences]
        of_teacher = {"teacher": silver.teacher_digest, "text": text}
    # Defaults are left out, so that a setting added in a later release changes no fingerprint.
    return dict(flatten(description.config.model_dump(exclude_defaults=True))) | {
        "task": description.task,
        "training data": content_digest(train, of_spans),
        "dev data": content_digest(dev, of_spans),
        # By content, so that moving these files does not make it another run.
        "inputs.bert": description.bert and description.bert.digest,
        "inputs.vectors": description.vectors_digest,
        "inputs.flair_forward": forward,
        "inputs.flair_backward": backward,
        **of_clusters,
        **of_teacher,
        **({"initial model": start.digest} if start else {}),
    }


def _check_pipeline_folder(out: Path) -> None:
    """Refuse a folder in which a pipeline would replace or hide other files."""
    if (out / DESCRIPTION_FILE).exists():
        raise InputError(f"{out} holds a single model; choose another --out")
    listing = out / PIPELINE_FILE
    if listing.exists() and not holds_record(listing, "format_version", "models"):
        raise InputError(
            f"{listing} is not from elit-bert, and would be replaced; choose another --out"
        )
    for task in _PIPELINE_TASKS:  # Check both now, before the first has spent its time.
        refuse_foreign_files(out / task, MODEL_FILES)


def _pipeline_configs(
    joint: Config, train: Sequence[Sentence], initial_segmenter: Path | None
) -> tuple[Config, Config]:
    """Return the segmenter's and the joint model's settings, which share a seed and the time."""
    if initial_segmenter:
        earlier = read_description(initial_segmenter).config
        segmenter = with_network_of(preset_config("segmenter", "fast"), earlier)
    else:
        segmenter = segmenter_config(joint.inputs, train)
    segmenter = segmenter.updated({"training.seed": joint.training.seed})
    if minutes := joint.training.max_minutes:
        share = min(_SEGMENTER_SHARE * minutes, _SEGMENTER_MINUTES)
        segmenter = segmenter.updated({"training.max_minutes": share})
        joint = joint.updated({"training.max_minutes": minutes - share})
    return segmenter, joint


def segmenter_config(parser: InputConfig, train: Sequence[Sentence]) -> Config:
    """Return the settings of a segmenter that goes before a parser with these inputs.

    In a script without spaces, it reads the parser's transformer too. Low layers find words as
    well as high ones do, so it runs only the first third of them.
    """
    config, bert = preset_config("segmenter", "fast"), parser.bert
    forms = (token.form for sentence in train for token in sentence)
    if bert == "none" or not most(is_unspaced(form[:1]) for form in forms):
        return config
    if bert == "auto":
        bert = getattr(find_task("joint").transformers, language_kind(parser.language, train))
    log.info("the script has no spaces, so the segmenter reads %s too", bert)
    depth = find_checkpoint(bert).depth
    layers = f"{max(1, depth // 4)}-{max(1, depth // 3)}"  # 3 and 4 of 12
    shared = parser.model_dump(include={"int8", "int8_prediction"})
    return config.updated(ON_TRANSFORMER | {"inputs": shared | {"bert": bert, "layers": layers}})


def prepare_silver_data(
    teacher: Pipeline,
    text: Sequence[Path],
    train: list[Sentence],
    test: Sequence[Sentence],
    *,
    language: str,
    open_english: Callable[[], Pipeline],
    context: Context,
    encoding: str | None,
    max_words: int,
) -> SilverData:
    """List the files of `text`, and give the teacher a segmenter if it lacks one.

    Nothing is labelled yet. The sentences of `test` will be kept out of the silver data.
    `open_english` loads the included English pipeline, in case its segmenter is needed.
    """
    files = text_files(text, encoding)  # A wrong name fails before a segmenter is trained.
    teacher = _with_segmenter(teacher, train, language, open_english, context)
    return SilverData(teacher, text, files, test, encoding, max_words)


def _with_segmenter(
    teacher: Pipeline,
    train: list[Sentence],
    language: str,
    open_english: Callable[[], Pipeline],
    context: Context,
) -> Pipeline:
    """Add a segmenter to a teacher that has none: the English one, or one trained on `train`."""
    if teacher.reads_text:
        return teacher
    if language_kind(language, train) == "english":
        log.info("the included English segmenter divides the teacher's text")
        return Pipeline([*open_english().models, *teacher.models])
    if not shows_raw_text(train):
        return teacher  # It reads a line as a sentence, and warns if that looks wrong.
    log.info("the teacher has no segmenter, so one is learned from the training data")
    parser = teacher.models[-1]
    bert = {"bert": parser.sources.bert.name if parser.sources.bert else "none"}
    config = segmenter_config(parser.description.config.inputs.model_copy(update=bert), train)
    content = digest([content_digest(train, ["misc"]), config.model_dump()])
    out = cache_folder("teachers", f"segmenter-{content}")
    return Pipeline([_fit("segmenter", config, list(train), None, out, [context]), *teacher.models])
