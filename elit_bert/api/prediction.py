"""The public functions that load, run and export trained models, and check that they can run."""

import os
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from elit_bert.corpus.dictionary import Dictionary, Terms
from elit_bert.corpus.folders import PathLike, Source
from elit_bert.corpus.formats.table import OUTPUT_FORMATS, check_format_name, format_named_by
from elit_bert.corpus.output_files import guarded, protect_model_files
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.writing import check_output
from elit_bert.errors import InputError, missing_package
from elit_bert.inference.runtimes import open_runtime, require_mxnet
from elit_bert.parallel.threads import set_threads

if TYPE_CHECKING:
    from elit_bert.doctor.installation import Finding
    from elit_bert.inference.predict import Predictor
    from elit_bert.models.model import Model, Pipeline

    Models = PathLike | Model | Pipeline | Sequence[PathLike | Model | Pipeline] | None


@overload
def load(
    path: "list[Any] | tuple[Any, ...] | Model | Pipeline | None" = None,
    *,
    bert: PathLike | None = None,
    int8: bool | None = None,
    runtime: str = "auto",
    device: str = "auto",
    threads: int | None = None,
    dictionary: "Terms | None" = None,
) -> "Pipeline": ...


@overload
def load(
    path: "Models",
    *,
    bert: PathLike | None = None,
    int8: bool | None = None,
    runtime: str = "auto",
    device: str = "auto",
    threads: int | None = None,
    dictionary: "Terms | None" = None,
) -> "Model | Pipeline": ...


def load(
    path: "Models" = None,
    *,
    bert: PathLike | None = None,
    int8: bool | None = None,
    runtime: str = "auto",
    device: str = "auto",
    threads: int | None = None,
    dictionary: "Terms | None" = None,
) -> "Model | Pipeline":
    """Load a trained model, or a pipeline of models.

    Args:
        path: A model's or pipeline's folder or zip; the included `"english"`, the faster
            `"english-fast"`, or the more accurate `"english-large"`, which downloads RoBERTa at
            its first use; `"chinese"`, or the more accurate `"chinese-large"`, which downloads
            BERT; or a list of these, to run in that order. By default it is `"english"`, or
            `"chinese"` for Chinese text, and text that is clearly in another language is refused.
        bert: The name or folder of the model's transformer, if that has moved since training.
        int8: True quantizes the transformer to 8 bits. That is faster and a little less
            accurate, and works only on a CPU. False keeps floats, unless the model was trained
            with `int8`. By default, the model's `inputs.int8_prediction` decides.
        runtime: `"mxnet"`, `"onnx"`, or `"auto"` for the faster one that is installed.
        device: `"cpu"`, `"gpu"`, `"gpu:N"`, or `"auto"` for a GPU if one works.
        threads: The number of CPU threads. By default, one for every usable CPU.
        dictionary: Terms and names that the segmenter keeps whole: a file with one on each line,
            or a list of them.

    Returns:
        A `Model` for the folder of a single model without a `dictionary`, and otherwise a
        `Pipeline`. Both have `predict`, and can be called.
    """
    set_threads(threads)
    from elit_bert.inference.loading import load_model
    from elit_bert.models.folder import ENGLISH_MODELS, INCLUDED_MODELS, is_pipeline, model_folders
    from elit_bert.models.model import DefaultPipeline, Model, Pipeline

    def load_folder(folder: Path) -> Model:
        opened = open_runtime(runtime, folder, device, threads)
        return load_model(folder, opened, None if bert is None else str(bert), int8)

    def models_of(given: Any) -> list[Model]:
        if isinstance(given, Pipeline):
            return given.models
        if isinstance(given, Model):
            return [given]
        if isinstance(given, str | os.PathLike):
            name = given if isinstance(given, str) else Path(given)
            return [load_folder(folder) for folder in model_folders(name)]
        return [model for part in given for model in models_of(part)]

    if isinstance(path, str | os.PathLike) and not is_pipeline(path) and dictionary is None:
        return models_of(path)[0]
    pipeline: Pipeline
    if path is None:
        same: dict[str, Any] = {"runtime": runtime, "device": device, "threads": threads}
        load_chinese = partial(load, list(INCLUDED_MODELS["chinese"]), **same)
        pipeline = DefaultPipeline(models_of(ENGLISH_MODELS), load_chinese)
    else:
        pipeline = copy(path) if isinstance(path, Pipeline) else Pipeline(models_of(path))
    if dictionary is not None:
        pipeline.dictionary = Dictionary.of(dictionary)
    else:  # Keep that of a pipeline which is loaded already.
        parts = path if isinstance(path, list | tuple) else [path]
        loaded = (part.dictionary for part in parts if isinstance(part, Pipeline))
        pipeline.dictionary = next(filter(None, loaded), None)
    return pipeline


def load_spacy(name: "Models" = "english", *, language: str | None = None, **options: Any) -> Any:
    """Load models as a spaCy pipeline. This needs the extra `spacy`.

    Args:
        name: What `load` takes: an included pipeline's name, a folder, or a list of these. Without
            a segmenter among the models, spaCy's own rules find the words and sentences.
        language: spaCy's code for the language, which decides attributes such as `is_stop`. By
            default it is `"en"` for English models, `"zh"` for Chinese ones, and else `"xx"`.
        **options: The keyword arguments of `load`: `bert`, `int8`, `runtime`, `device`, `threads`
            and `dictionary`.

    Returns:
        A spaCy `Language`, whose component `elit_bert` runs the models.
    """
    if not find_spec("spacy"):
        raise missing_package("spacy", "load_spacy")
    set_threads(options.get("threads"))
    # As spaCy does through our entry points, this registers the tokenizer and the component.
    parts = import_module("elit_bert.api.spacy_pipeline")
    return parts.build_language(name or "english", language, options)


def predict(
    source: Source,
    models: "Models" = None,
    *,
    bert: PathLike | None = None,
    int8: bool | None = None,
    beam: int | None = None,
    batch_words: int | None = None,
    keep_existing: bool = False,
    probabilities: bool = False,
    max_words: int | None = None,
    on_error: str = "stop",
    shard: str | None = None,
    runtime: str = "auto",
    scheduler: str | None = None,
    workers: int | None = None,
    device: str = "auto",
    threads: int | None = None,
    format: str | None = None,
    encoding: str | None = None,
    lines: str | None = None,
    text_field: str | None = None,
    id_field: str | None = None,
    dictionary: "Terms | None" = None,
) -> Iterator[Sentence]:
    """Annotate files or sentences, as a stream.

    A string is a file's name here. To annotate a string of text, call the result of `load`.

    Args:
        source: A file (`"-"` is standard input), a folder with all below it, or an iterable of
            these, `Sentence`s and lists of words. A file may hold a corpus, plain text, or
            documents as JSON Lines or CSV. Plain text is raw if one of the models is a segmenter,
            and tokenized otherwise.
        models: A `Model`, a `Pipeline`, a folder or name as `load` takes it, or a list of these
            to run in order. By default, `english` or `chinese`, by the text. A model that is loaded
            already keeps the `bert` and `int8` that it was loaded with.
        bert: The name or folder of the model's transformer, if that has moved since training.
        int8: True quantizes the transformer to 8 bits. That is faster and a little less
            accurate, and works only on a CPU. False keeps floats, unless the model was trained
            with `int8`. By default, the model's `inputs.int8_prediction` decides.
        beam: The beam width of a transition parser. By default, the model's own.
        batch_words: The maximum number of words per batch. By default it suits the device.
        keep_existing: Fill only empty cells, and build the tree around the given heads.
        probabilities: Put the probability of each decision in `Token.probabilities`.
        max_words: The maximum number of words in a sentence. By default, 1,000 for a parser and
            100,000 for a tagger.
        on_error: What to do with a sentence that is too long. `"stop"` raises `InputError`;
            `"pass"` yields it without annotation, with a comment that says why.
        shard: `"I/N"` annotates only part I of N of the input files, counted from 1.
        runtime: `"mxnet"`, `"onnx"`, or `"auto"` for the faster one that is installed.
        scheduler: The address of a Dask scheduler whose workers see the models' folders.
        workers: The number of Dask workers to start on this machine.
        device: `"cpu"`, `"gpu"`, `"gpu:N"`, or `"auto"` for a GPU if one works.
        threads: The number of CPU threads. By default, one for every usable CPU.
        format: The input's format. By default it is detected from the content.
        encoding: The input's text encoding. By default, UTF-8.
        lines: What one line of raw text is: `"sentence"`, `"paragraph"`, `"document"`, or
            `"wrapped"`, where only blank lines separate paragraphs. The default, `"auto"`, tells
            wrapped lines from headings, list items and paragraphs.
        text_field: The JSON Lines or CSV field that holds a document's text. By default, `text`.
        id_field: The field that holds a document's id. By default `id`, or else its number.
        dictionary: Terms and names that the segmenter keeps whole: a file with one on each line,
            or a list of them. By default, those that `load` was given.

    Yields:
        The annotated sentences, in the input's order. The input is not changed.
    """
    options = dict(locals())  # the arguments, by name
    del options["source"], options["models"]
    return _open_predictor(models, options).stream(source)


def predict_to(
    source: Source,
    output: PathLike = "-",
    models: "Models" = None,
    *,
    out_dir: PathLike | None = None,
    to: str | None = None,
    force: bool = False,
    **options: Any,
) -> None:
    """Annotate files or sentences, and write the result.

    If a job from files to a file is interrupted, the same call resumes it.

    Args:
        source: What to annotate, as for `predict`.
        output: The file to write, or `"-"` for standard output.
        models: The models to run, as for `predict`, with the same default.
        out_dir: A folder to use instead of `output`. Each input file gets a gzipped output there,
            in the same subfolder, and finished ones are skipped. `shard` then divides the files.
        to: The output's format. By default it follows the file's extension. Otherwise it is the
            input's format, or CoNLL-U if that cannot hold the prediction or with `out_dir`.
        force: Allow an output to replace an input file, or another job's output in `out_dir`.
        **options: The keyword arguments of `predict`, with the same types and defaults: `bert`,
            `int8`, `beam`, `batch_words`, `keep_existing`, `probabilities`, `max_words`,
            `on_error`, `shard`, `runtime`, `scheduler`, `workers`, `device`, `threads`, `format`,
            `encoding`, `lines`, `text_field`, `id_field` and `dictionary`. Only JSON Lines holds
            probabilities.
    """
    check_format_name(to, OUTPUT_FORMATS)
    source = guarded(source, output, force)
    if options.get("probabilities") and (to or format_named_by(output)) != "jsonl":
        raise InputError("only JSON Lines can hold --probabilities; add --to jsonl")
    predictor = _open_predictor(models, options)
    listed = models if isinstance(models, list | tuple) else [models]
    zips = [Path(name) for name in listed if isinstance(name, PathLike) and os.path.isfile(name)]
    protect_model_files([*predictor.model_files(), *zips], output)
    if isinstance(terms := options.get("dictionary"), str | os.PathLike):
        guarded(Path(terms), output, force)
    if out_dir is None:
        check_output(output, to)
        predictor.write_file(source, output, to, force)
    else:
        check_output(Path(out_dir), to or "conllu")
        predictor.write_folder(source, Path(out_dir), to or "conllu", force)


def _open_predictor(models: "Models", keywords: Mapping[str, Any]) -> "Predictor":
    """Check `predict`'s keyword arguments, and then load the models."""
    set_threads(keywords.get("threads"))
    from elit_bert.inference.predict import Predictor
    from elit_bert.models.annotator import Options

    if (terms := keywords.get("dictionary")) is not None:
        keywords = {**keywords, "dictionary": Dictionary.of(terms)}
    options = Options(**keywords)
    runtime, device = options.runtime, options.device
    if options.scheduler:
        # The workers have the GPUs. This may be a login node, where MXNet's GPU build cannot load.
        runtime, device = "auto" if runtime == "mxnet" else runtime, "cpu"
    listed: Any = [models] if isinstance(models, str | os.PathLike) else models
    pipeline = load(
        listed,
        bert=options.bert,
        int8=options.int8,
        runtime=runtime,
        device=device,
        threads=options.threads,
    )
    return Predictor(pipeline, options)


def export(
    model: PathLike,
    out: PathLike | None = None,
    *,
    bert: PathLike | None = None,
    with_transformer: bool = False,
    force: bool = False,
) -> list[Path]:
    """Pack a model into one zip file, or export its networks to ONNX, which needs MXNet.

    Args:
        model: The folder of a single model. For a zip, also a pipeline.
        out: A name that ends in `.zip`, for a file that `load` opens. Any other names a folder for
            standalone ONNX files of the networks and the transformer, which other programs can
            run. By default the graphs are added to the model's own folder instead, so that a
            model from an earlier release loads without MXNet.
        bert: The name or folder of the model's transformer, if that has moved since training.
        with_transformer: Put the transformer into the zip too, so that nothing is downloaded.
        force: Replace an earlier export in `out`.

    Returns:
        The files that were written. A linear transition parser needs none.
    """
    from elit_bert.inference.packing import pack
    from elit_bert.models.folder import GRAPHS_FILE, is_pipeline, is_zip_name, model_folders

    if out is not None and is_zip_name(out):
        pack(model, Path(out), with_transformer, None if bert is None else str(bert), force)
        return [Path(out)]
    if with_transformer:
        raise InputError("--with-transformer goes with --out FILE.zip")
    if out is None and is_zip_name(model):
        raise InputError(f"graphs cannot be added to {model}; unpack it first")
    require_mxnet("exporting")
    if is_pipeline(model):
        folders = " or ".join(map(str, model_folders(model)))
        raise InputError(
            f"{model} is a pipeline; pack it as FILE.zip, or export one of its models: {folders}"
        )
    (loaded,) = load([model], bert=bert, runtime="mxnet", device="cpu").models
    from elit_bert.inference.export import export_model

    if out is not None:
        return export_model(loaded, Path(out), force)
    if loaded.networks is None:
        return []
    loaded.networks.save_graphs(Path(model))
    return [Path(model, GRAPHS_FILE)]


def diagnose(*, gpu: bool = False) -> Iterator["Finding"]:
    """Check this installation, as the command `doctor` does.

    Args:
        gpu: Also run every network on the GPU, and compare its values with the CPU's.

    Yields:
        Findings. Each has a `name` and a `state`, and a `remedy` if it is a problem.
    """
    from elit_bert.doctor.installation import examine

    return examine(gpu)
