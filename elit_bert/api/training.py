"""The public functions that train models, and that cache the embeddings which training reads."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from elit_bert.api.prediction import load
from elit_bert.corpus.folders import PathLike, Source, source_paths
from elit_bert.corpus.limits import Limits, word_limit
from elit_bert.corpus.raw_text import plain
from elit_bert.corpus.reading import Reader
from elit_bert.errors import InputError
from elit_bert.inference.runtimes import open_mxnet, require_mxnet
from elit_bert.parallel.threads import set_threads

if TYPE_CHECKING:
    from elit_bert.api.prediction import Models
    from elit_bert.config import Config

PIPELINE = "pipeline"  # the task that trains these two models into one folder
_PIPELINE_TASKS = ("segmenter", "joint")


def train(
    task: str,
    train: Source,
    out: PathLike,
    *,
    dev: Source | None = None,
    preset: str = "fast",
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    init: PathLike | None = None,
    teacher: "Models" = None,
    text: PathLike | Sequence[PathLike] | None = None,
    test: Source | None = None,
    lexicon: PathLike | Sequence[PathLike] | None = None,
    bert: PathLike | None = None,
    language: str | None = None,
    fine_tune: bool = False,
    int8: bool = False,
    vectors: PathLike | None = None,
    flair: Sequence[PathLike] | None = None,
    seed: int | None = None,
    max_minutes: float | None = None,
    device: str = "auto",
    threads: int | None = None,
    format: str | None = None,
    encoding: str | None = None,
    max_words: int | None = None,
    skip_invalid: bool = False,
    force: bool = False,
) -> Any:
    """Train a model into a folder. If training is interrupted, the same call resumes it.

    Settings are applied in this order, and later ones win: the preset, the architecture of
    `init`, the file `config`, `settings`, and then named arguments such as `bert` and `seed`.
    A joint model without a transformer has a preset of its own for a tiny treebank.

    Args:
        task: `"joint"`, `"tagger"`, `"spans"`, `"tree"`, `"graph"`, `"transition"` or
            `"segmenter"`. `"pipeline"` trains a segmenter and a joint model; the settings are
            then the joint model's.
        train: The training data: a file, or an iterable of files and `Sentence`s.
        out: The folder for the model.
        dev: The development data, which picks the best epoch. By default it is held out from
            `train`.
        preset: The settings to start from: `"fast"`, `"cpu"` or `"paper"`.
        config: A TOML file of settings.
        settings: Settings by name, such as `{"encoder.size": 300}`.
        init: A trained model or pipeline to continue from. New labels are added to its own.
        teacher: A model or pipeline, as `predict` takes it, that labels `text` as silver data.
        text: Files or folders of raw text. `teacher` labels it, and its words are evidence for
            lemmas.
        test: Sentences to leave out of `text`, as those of `dev` are. By default, the test files
            that lie beside the training files.
        lexicon: Files of a full-form lexicon, for the lemmas of words that `train` lacks. A line
            has a form, a lemma and a tag, or UniMorph's lemma, form and features.
        bert: The transformer: a name on the Hugging Face hub, a folder, or `"none"`. By default
            the preset chooses it, usually by the corpus's language.
        language: A language code, such as `"en"`, for that choice. By default it is detected.
        fine_tune: Also train the transformer's top layers. By default it is frozen.
        int8: Quantize the transformer to 8 bits, in training and whenever the model runs. That is
            faster, and works only on a CPU.
        vectors: A file or the name of static word vectors, such as GloVe or fastText.
        flair: Flair's forward and backward character language models, as two files or names.
        seed: The random seed. By default, the preset's.
        max_minutes: A limit on the time for training and dev scoring. Embedding does not count.
        device: `"cpu"`, `"gpu"`, `"gpu:N"`, several such as `"gpu:0,gpu:1"`, or `"auto"` for a
            GPU if one works.
        threads: The number of CPU threads. By default, one for every usable CPU.
        format: The data's format. By default it is detected from the content.
        encoding: The data's text encoding. By default, UTF-8.
        max_words: The maximum number of words in a sentence. By default, 1,000 for a parser and
            100,000 for a tagger.
        skip_invalid: Leave out sentences that are invalid or too long, instead of refusing them.
        force: Replace another model in `out`.

    Returns:
        The `Model` with the best dev score, or for the task `"pipeline"` a `Pipeline`.
    """
    require_mxnet("training")
    set_threads(threads)
    _check_task_and_teacher(task, teacher, text, test)
    from elit_bert.models.folder import ENGLISH_MODELS, initial_model

    tasks = _PIPELINE_TASKS if task == PIPELINE else (task,)
    main_task = tasks[-1]
    initial = {} if init is None else {each: initial_model(init, each) for each in tasks}
    full_config = build_config(
        main_task,
        preset,
        config,
        settings,
        init=initial.get(main_task),
        fine_tune=fine_tune,
        bert=bert,
        language=language,
        int8=int8,
        vectors=vectors,
        flair=flair,
        seed=seed,
        max_minutes=max_minutes,
    )

    reader = Reader(format, encoding)
    train_set = list(reader.read(train))
    from elit_bert.training.preparation import training_limits

    limits = training_limits(main_task, full_config, train_set, max_words)
    train_set = limits.select(train_set, skip_invalid)
    if init is None and teacher is None:
        from elit_bert.training.tiny_treebanks import with_tiny_defaults

        chosen = chosen_settings(config, settings)
        full_config = with_tiny_defaults(main_task, full_config, train_set, chosen)
    dev_set = None if dev is None else limits.select(reader.read(dev), skip_invalid)

    devices = [name.strip() for name in device.split(",")]
    contexts = [open_mxnet(name, threads).context for name in devices]
    if len(set(contexts)) < len(contexts):
        raise InputError(f"--device {device} names a device twice")
    from elit_bert.training.distillation import read_test_data, text_files
    from elit_bert.training.lemma_sources import LemmaSources
    from elit_bert.training.train import prepare_silver_data, train_model

    beside = [*source_paths(train), *source_paths(dev or ())]
    test_set = read_test_data(test, beside, reader) if text else []
    silver = lemma_sources = None
    if teacher is not None and text:
        silver = prepare_silver_data(
            load([teacher], device=devices[0], threads=threads),
            source_paths(text),
            train_set,
            test_set,
            language=full_config.inputs.language,
            open_english=lambda: load(ENGLISH_MODELS[:1], device=devices[0], threads=threads),
            context=contexts[0],
            encoding=encoding,
            max_words=word_limit(max_words, is_quadratic=True),
        )
    if lexicon or text:
        files = silver.files if silver else text_files(source_paths(text or ()), encoding)
        lexicons = source_paths(lexicon or ())
        lemma_sources = LemmaSources(lexicons, files, test_set, encoding, silver is not None)
    return train_model(
        task,
        full_config,
        train_set,
        dev_set,
        Path(out),
        contexts,
        initial=initial,
        silver=silver,
        lemma_sources=lemma_sources,
        skip_invalid=skip_invalid,
        force=force,
    )


def train_charlm(
    train: Source,
    out: PathLike,
    *,
    dev: Source | None = None,
    preset: str = "fast",
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    max_minutes: float | None = None,
    device: str = "auto",
    threads: int | None = None,
    format: str | None = None,
    encoding: str | None = None,
    force: bool = False,
) -> tuple[Path, Path]:
    """Train Flair's forward and backward character language models.

    Args:
        train: Files of raw text, or a corpus, of which only the words are read.
        out: The folder for the two models.
        dev: Text that picks the best checkpoint. By default it is held out from `train`.
        preset: The name of the settings to start from.
        config: A TOML file of settings, applied over the preset.
        settings: Settings by name, applied over `config`.
        seed: The random seed. By default, the preset's.
        max_minutes: A limit on the time for training and dev scoring.
        device: `"cpu"`, `"gpu"`, `"gpu:N"`, or `"auto"` for a GPU if one works.
        threads: The number of CPU threads. By default, one for every usable CPU.
        format: The data's format. By default it is detected from the content.
        encoding: The data's text encoding. By default, UTF-8.
        force: Replace other models in `out`.

    Returns:
        The forward and the backward model's files, as `flair` of `train` takes them.
    """
    require_mxnet("training")
    set_threads(threads)
    full_config = build_config(
        "charlm", preset, config, settings, seed=seed, max_minutes=max_minutes
    )
    train_lines = list(Reader(format, encoding).read_text_lines(train))
    dev_lines = None if dev is None else list(Reader(format, encoding).read_text_lines(dev))
    context = open_mxnet(device, threads).context
    from elit_bert.training.charlm import fit_char_models

    return fit_char_models(full_config, train_lines, dev_lines, Path(out), context, force)


def embed(
    source: Source,
    bert: PathLike | None = None,
    *,
    flair: Sequence[PathLike] | None = None,
    layers: str | Sequence[str] = "middle",
    pooling: str | Sequence[str] = "average",
    int8: bool = False,
    max_words: int | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    device: str = "auto",
    threads: int | None = None,
    format: str | None = None,
    encoding: str | None = None,
) -> int:
    """Compute BERT's or Flair's embeddings of a corpus, and store them in the cache.

    `train` does this by itself. Call it first to use a cluster, or to cache every combination of
    several `layers` and `pooling` in one pass.

    Args:
        source: A file, or an iterable of files, `Sentence`s and lists of words.
        bert: The transformer: a name on the Hugging Face hub, or a folder.
        flair: Flair's forward and backward character language models, as two files or names.
        layers: The transformer layers to average: `"middle"`, `"inner"`, `"upper"`, `"last"`, or
            numbers such as `"5-8"`. A list caches each choice.
        pooling: How a word's subwords become one vector: their `"average"`, or the `"last"` one.
            A list caches each choice.
        int8: Quantize the transformer to 8 bits, for a model that is trained with `int8`.
        max_words: The maximum number of words in a sentence. By default, 100,000.
        scheduler: The address of a Dask scheduler whose workers see your files.
        workers: The number of Dask workers to start on this machine.
        device: `"cpu"`, `"gpu"`, `"gpu:N"`, or `"auto"` for a GPU if one works.
        threads: The number of CPU threads. By default, one for every usable CPU.
        format: The input's format. By default it is detected from the content.
        encoding: The input's text encoding. By default, UTF-8.

    Returns:
        The number of sentences that were not in the cache yet.
    """
    if bert is None and flair is None:
        raise InputError("say what to embed with: --bert, --flair or both")
    limits = Limits(word_limit(max_words, is_quadratic=False))
    sentences = map(limits.enforce, Reader(format, encoding).read(source))
    forms = [list(map(plain, sentence.forms)) for sentence in sentences if sentence.tokens]
    require_mxnet("filling the cache for training")
    set_threads(threads)
    from elit_bert.inference.embed import BertPlan, FlairPlan, Plan, fill_cache
    from elit_bert.parallel.workers import open_cluster

    plans: list[Plan] = []
    if flair is not None:
        plans.append(FlairPlan(*map(_absolute_if_local, _flair_pair(flair))))
    if bert is not None:
        plans.append(
            BertPlan(_absolute_if_local(bert), _as_tuple(layers), _as_tuple(pooling), int8)
        )
    with open_cluster(scheduler, workers, threads) as cluster:
        return max(fill_cache(plan, forms, device, cluster) for plan in plans)


def build_config(
    task: str,
    preset: str,
    file: PathLike | None,
    settings: Mapping[str, Any] | None,
    *,
    init: Path | None = None,
    fine_tune: bool = False,
    bert: PathLike | None = None,
    language: str | None = None,
    int8: bool = False,
    vectors: PathLike | None = None,
    flair: Sequence[PathLike] | None = None,
    seed: int | None = None,
    max_minutes: float | None = None,
) -> "Config":
    """Combine `train`'s arguments into the settings of one model, in the order that it states.

    `file` is `train`'s `config`, and `init` is the folder of a single model.
    """
    from elit_bert.config import read_settings
    from elit_bert.models.folder import read_description
    from elit_bert.tasks.base import with_network_of
    from elit_bert.tasks.catalog import find_trainable

    named = {
        "inputs.bert": bert and str(bert),
        "inputs.language": language,
        "inputs.int8": int8 or None,
        "inputs.vectors": vectors and str(vectors),
        "training.seed": seed,
        "training.max_minutes": max_minutes,
    }
    if flair is not None:
        named["inputs.flair_forward"], named["inputs.flair_backward"] = _flair_pair(flair)
    trainable = find_trainable(task)
    config = trainable.preset(preset, fine_tune)
    if init is not None:
        config = config.updated(trainable.warm_start)
        config = with_network_of(config, read_description(init).config)
    if file is not None:
        config = config.updated(read_settings(file), source=str(file))
    given = {key: value for key, value in named.items() if value is not None}
    config = config.updated(settings or {}).updated(given)
    trainable.warn_of_unread_settings(config)
    return config


def chosen_settings(file: PathLike | None, settings: Mapping[str, Any] | None) -> set[str]:
    """Return the names of the settings that the user has chosen.

    Args:
        file: A TOML file of settings.
        settings: Settings by name.
    """
    from elit_bert.config import flatten, read_settings

    tables = ({} if file is None else read_settings(file), settings or {})
    return {name for table in tables for name, _ in flatten(table)}


def _check_task_and_teacher(task: str, teacher: object, text: object, test: object) -> None:
    if task == "charlm":
        raise InputError("a character model is trained by elit_bert.train_charlm")
    if not text and (teacher is not None or test is not None):
        raise InputError("--teacher and --test each go together with --text")
    if teacher is not None and task == "segmenter":
        raise InputError("a segmenter cannot learn from a --teacher")


def _flair_pair(flair: Sequence[PathLike]) -> list[str]:
    if isinstance(flair, str | Path) or len(flair) != 2:
        raise InputError("flair takes two models: the forward one, then the backward one")
    return [str(model) for model in flair]


def _absolute_if_local(name: PathLike) -> str:
    """Make a path absolute, since a worker runs in another folder. A hub's name stays as it is."""
    return str(Path(name).resolve() if Path(name).exists() else name)


def _as_tuple(one_or_more: str | Sequence[str]) -> tuple[str, ...]:
    return (one_or_more,) if isinstance(one_or_more, str) else tuple(one_or_more)
