"""One function for each command; its docstring is the command's help."""

import json
import logging
from argparse import Namespace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from elit_bert import api, runtime
from elit_bert.cli.scores import format_scores
from elit_bert.corpus.limits import Limits
from elit_bert.corpus.sources import SourceReader
from elit_bert.corpus.writing import format_named_by
from elit_bert.errors import ElitBertError, InputError
from elit_bert.reproduce import api as studies
from elit_bert.shards import Shard
from elit_bert.storage.cache import cache_folder, data_folder

log = logging.getLogger(__name__)

_READING = ("format", "encoding")
_HARDWARE = ("device", "threads")
_CLUSTER = ("scheduler", "workers")


def train(arguments: Namespace) -> None:
    """Train a model. Run again, it resumes."""
    names = ("dev", "preset", "config", "seed", "max_minutes", "force", *_READING, *_HARDWARE)
    options = _pick(arguments, *names)
    options["settings"] = dict(arguments.set)
    inputs = _pick(
        arguments, "init", "bert", "language", "int8", "vectors", "flair", "skip_invalid"
    )
    if arguments.task != "charlm":
        inputs["max_words"] = arguments.max_words
        api.train(arguments.task, arguments.train, arguments.out, **options, **inputs)
        return
    if given := [name for name, value in inputs.items() if value not in (None, False, "none")]:
        raise InputError(
            f"train charlm reads only text, and takes no --{given[0].replace('_', '-')}"
        )
    log.info(
        "use them with --flair %s %s", *api.train_charlm(arguments.train, arguments.out, **options)
    )


def predict(arguments: Namespace) -> None:
    """Annotate text or corpus files. Run again with -o or --out-dir, it resumes."""
    _protect_inputs(arguments, arguments.inputs)
    from elit_bert.tasks.options import Options

    limits = Limits(arguments.max_words, arguments.on_error)
    options = Options(**_pick(arguments, "beam", "batch_words", "keep_existing", "probabilities"))
    if options.probabilities and (arguments.to or format_named_by(arguments.output)) != "jsonl":
        raise InputError("only JSON Lines can hold --probabilities; add --to jsonl")
    shard = None if arguments.shard is None else Shard.parse(arguments.shard)
    loading = _pick(arguments, "bert", "int8", *_HARDWARE)
    if arguments.scheduler:
        loading["device"] = "cpu"  # The workers have the GPUs.
    pipeline = api.load(arguments.model or None, **loading)
    from elit_bert.cli.predicting import write_each, write_one
    from elit_bert.tasks.prediction import Prediction

    prediction = Prediction(pipeline, options, limits, **_pick(arguments, *_READING))
    with prediction.spread_over(**_pick(arguments, *_CLUSTER, *_HARDWARE)):
        (write_each if arguments.out_dir else write_one)(prediction, arguments, shard)


def evaluate(arguments: Namespace) -> None:
    """Score a system's file as the official scorers do."""
    options = _pick(arguments, "scorer", "train", "by", "against", *_READING)
    scores = api.evaluate(arguments.gold, arguments.system, **options)
    print(json.dumps(scores) if arguments.json else format_scores(scores))


def show(arguments: Namespace) -> None:
    """Draw trees and graphs in the terminal, or as SVG or HTML."""
    _protect_inputs(arguments, [arguments.input, *filter(None, [arguments.gold])])
    reader = SourceReader(**_pick(arguments, *_READING))
    first, last = arguments.sentences
    system, gold = (
        None if name is None else islice(reader.read(name), first - 1, last)
        for name in (arguments.input, arguments.gold)
    )
    api.show(system or (), arguments.output, gold=gold, to=arguments.to)


def export(arguments: Namespace) -> None:
    """Write a model's networks and its encoder as ONNX."""
    files = api.export(arguments.model, arguments.out, **_pick(arguments, "bert", "force"))
    log.info("wrote %s to %s", ", ".join(path.name for path in files), arguments.out)


def doctor(arguments: Namespace) -> None:
    """Check this installation, and say what to do about each problem."""
    from elit_bert.doctor import examine

    problems = 0
    for name, state, remedy in examine(arguments.gpu):
        print(f"{name:<16}{state}", flush=True)
        if remedy:
            print(f"{'':<16}PROBLEM: {remedy}")
            problems += 1
    if problems:
        raise ElitBertError(f"problems found: {problems}")


def convert(arguments: Namespace) -> None:
    """Rewrite a file in another format."""
    _protect_inputs(arguments, arguments.inputs)
    api.convert(arguments.inputs, arguments.output, **_pick(arguments, "to", *_READING))


def embed(arguments: Namespace) -> None:
    """Fill the cache with BERT's or Flair's vectors for some files."""
    views = {name: value for name, value in _pick(arguments, "layers", "pooling").items() if value}
    options = _pick(arguments, "flair", "int8", "max_words", *_CLUSTER, *_READING, *_HARDWARE)
    added = api.embed(arguments.inputs, arguments.bert, **views, **options)
    log.info(
        "%s", f"added {added} sentences to the cache" if added else "everything was cached already"
    )


def reproduce(arguments: Namespace) -> None:
    """Run the papers' experiments and write a report."""
    studies.reproduce(
        arguments.profile,
        seeds=[seed for listed in arguments.seeds or () for seed in listed],
        show=partial(print, flush=True),
        **_pick(arguments, "only", "results", "action", "shard", *_CLUSTER, *_HARDWARE),
    )


def data_list(_: Namespace) -> None:
    """Show which corpora and vectors are present, and how to get the rest."""
    from elit_bert.data.listing import list_data

    for name, state, detail in list_data():
        print(f"{name:<19}{state:<9}{detail}")


def data_check(arguments: Namespace) -> None:
    """Report what to know about a corpus before training on it."""
    from elit_bert.data.check import check_files

    reader = SourceReader(**_pick(arguments, *_READING))
    files = {name: list(reader.read(name)) for name in arguments.inputs}
    limits = Limits(arguments.max_words)
    print("\n".join(check_files(files, limits, arguments.vectors, arguments.bert)))


def data_prepare(arguments: Namespace) -> None:
    """Turn a licensed release into the paper's splits."""
    runtime.set_threads(arguments.threads)
    from elit_bert.data.jackknife import Jackknife
    from elit_bert.data.prepare import Preparation

    out = arguments.out or data_folder() or cache_folder("corpora")
    jackknife = Jackknife(cache_folder("jackknife"), dict(arguments.set), arguments.device)
    options = _pick(
        arguments, "release", "source", "jar", "head_rules", "converted", "lemma_corpus"
    )
    Preparation(out=out, jackknife=None if arguments.keep_tags else jackknife, **options).run()


def _pick(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names}


def _protect_inputs(arguments: Namespace, inputs: list[str]) -> None:
    output = Path(arguments.output)
    if arguments.force or arguments.output == "-" or not output.is_file():
        return
    if any(path.exists() and path.samefile(output) for path in map(Path, inputs)):
        raise InputError(f"{output} is also an input; pass --force to overwrite it")
