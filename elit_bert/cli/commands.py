"""One function for each command: it calls the Python interface, and prints the result.

A flag has the name of the keyword argument that it sets, so most are passed on as `**options`.
"""

import atexit
import gc
import logging
from collections.abc import Mapping, Sequence
from functools import partial
from json import dumps
from typing import Any

from elit_bert import api
from elit_bert.console import visible
from elit_bert.data import api as data
from elit_bert.data import review as reviews
from elit_bert.errors import ElitBertError, InputError
from elit_bert.parallel.threads import rare_collections
from elit_bert.reproduce import api as studies

log = logging.getLogger(__name__)

_NOT_FOR_CHARLM = (
    *("init", "teacher", "text", "test", "bert", "language", "fine_tune", "int8", "vectors"),
    *("flair", "lexicon", "skip_invalid"),
)
_WITH_MODEL = {"output", "keep_existing", "lines"}  # of `review`
_FOR_ANY_REVIEW = {"force", "bert", "int8", "format", "encoding", "max_words", "device", "threads"}
_print_now = partial(print, flush=True)


def train(task: str, max_words: int | None, **options: Any) -> None:
    """Train a model, or Flair's two character models."""
    if task != "charlm":
        api.train(task, max_words=max_words, **options)
        return
    for name in _NOT_FOR_CHARLM:
        if options.pop(name) not in (None, False, "none"):
            flag = name.replace("_", "-")
            raise InputError(f"train charlm reads only text, and takes no --{flag}")
    log.info("use them with --flair %s %s", *api.train_charlm(**options))


def predict(**options: Any) -> None:
    """Annotate the input, with the garbage collector tuned for a process that then ends."""
    atexit.register(gc.freeze)  # Python would search the models for cycles as it ends.
    with rare_collections():
        api.predict_to(**options)


def evaluate(json: bool, **options: Any) -> None:
    """Print the scores as tables, or as JSON."""
    scores = api.evaluate(**options)
    print(dumps(scores) if json else _format_scores(scores))


def review(
    source: str, models: list[str] | None, top: int | None, json: bool, **options: Any
) -> None:
    """Print the sentences that a model is least sure of, or a treebank's likely errors."""
    given: dict[str, Any] = {k: v for k, v in options.items() if v or type(v) is int}  # 0 counts.
    if given.get("preset") == "fast":
        del given["preset"]
    unfit = given.keys() - _FOR_ANY_REVIEW - _WITH_MODEL if models else given.keys() & _WITH_MODEL
    if unfit:
        flag = min(unfit).replace("_", "-").replace("settings", "set")
        raise InputError(f"review takes --{flag} only {'without' if models else 'with'} --model")
    if json and options["output"] == "-":
        raise InputError("--json and the draft cannot both go to standard output; give -o a file")
    top = reviews.TOP if top is None and not json else top
    found: Any
    if models:
        found = reviews.review_sentences(source, models, top=top, **given)
    else:
        found = reviews.review_cells(source, top=top, **given)
    if json:
        for finding in found:
            print(dumps(reviews.as_record(finding)))
    elif not found:
        log.info("the models agree with every cell")
    elif options["output"] != "-":
        print(reviews.as_table(found))


def embed(**options: Any) -> None:
    """Fill the cache, and say how many sentences were new."""
    # Without --layers or --pooling, the function's own defaults hold.
    added = api.embed(**{name: value for name, value in options.items() if value is not None})
    if added:
        log.info("added %d sentences to the cache", added)
    else:
        log.info("everything was cached already")


def export(model: str, **options: Any) -> None:
    """Export a model, and name the files that were written."""
    if files := api.export(model, **options):
        log.info("wrote %s to %s", ", ".join(path.name for path in files), files[0].parent)
    else:
        log.info("%s has no network, and opens without MXNet as it is", model)


def doctor(gpu: bool) -> None:
    """Print each finding about the installation, and fail if any is a problem."""
    problems = 0
    for name, state, remedy in api.diagnose(gpu=gpu):
        _print_now(visible(f"{name:<16}{state}"))
        if remedy:
            print(f"{'':<16}PROBLEM: {visible(remedy)}")
            problems += 1
    if problems:
        raise ElitBertError(f"problems found: {problems}")


def reproduce(seeds: list[list[int]], **options: Any) -> None:
    """Run the papers' experiments, and print each table when it is ready."""
    studies.reproduce(seeds=_flatten(seeds), show=_print_now, **options)


def compare(seeds: list[list[int]], variants: list[list[str]], **options: Any) -> None:
    """Compare models on the user's corpus, and print the main tables."""
    studies.compare(
        seeds=_flatten(seeds) or studies.DEFAULT_SEEDS,
        variants=_parse_variants(variants),
        show=_print_now,
        **options,
    )


def data_list() -> None:
    """Print one line for each corpus or set of vectors."""
    for name, state, detail in studies.list_data():
        print(visible(f"{name:<19}{state:<9}{detail}"))


def data_check(**options: Any) -> None:
    """Print the report on a corpus."""
    print(data.check_data(**options))


def parse_setting(text: str) -> tuple[str, str]:
    """Split `KEY=VALUE` into its two parts."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"expected KEY=VALUE, such as training.epochs=10, not {text!r}")
    return key.strip(), value.strip().strip("\"'")


def _parse_variants(given: Sequence[list[str]]) -> dict[str, dict[str, str]]:
    """Turn each `--variant NAME KEY=VALUE...` into a row's name and its settings."""
    variants = {}
    for name, *settings in given:
        if not settings:
            raise InputError(
                f"--variant takes a name and then settings, such as small encoder.size=64; "
                f"it has only {name!r}"
            )
        if name in variants:
            raise InputError(f"two variants name the row {name!r}")
        try:
            variants[name] = dict(map(parse_setting, settings))
        except InputError as error:
            raise InputError(f"--variant {name!r}: {error}") from None
    return variants


def _flatten(seeds: list[list[int]]) -> list[int]:
    return [seed for listed in seeds for seed in listed]


def _format_scores(scores: Mapping[str, float]) -> str:
    """Lay scores out as text. A key such as `label:nsubj:f` names a table, a row and a column."""
    plain = {metric: score for metric, score in scores.items() if ":" not in metric}
    width = max(map(len, plain))
    lines = [f"{metric.upper():<{width}}  {score:6.2f}" for metric, score in plain.items()]
    tables: dict[str, dict[str, dict[str, float]]] = {}
    for key in (key for key in scores if key not in plain):
        table, _, rest = key.partition(":")
        row, _, column = rest.rpartition(":")
        tables.setdefault(table, {}).setdefault(visible(row), {})[column] = scores[key]
    for table, rows in tables.items():
        width, columns = max(map(len, [table, *rows])), next(iter(rows.values()))
        lines += ["", f"{table:<{width}}" + "".join(f"{column:>9}" for column in columns)]
        for row, cells in rows.items():
            shown = (
                _format_cell(value, is_p_value=(table, column) == ("against", "p"))
                for column, value in cells.items()
            )
            lines.append(f"{row:<{width}}{''.join(shown)}")
    return "\n".join(lines)


def _format_cell(value: float, is_p_value: bool) -> str:
    return f"{value:9d}" if isinstance(value, int) else f"{value:9.{4 if is_p_value else 2}f}"
