"""The command `compare`: its own flags, and its one call."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from functools import partial

from elit_bert.errors import InputError
from elit_bert.reproduce import api as studies

_PASSED_ON = (
    *("dev", "test", "init", "preset", "config", "max_minutes", "bert", "language", "int8"),
    *("fine_tune", "vectors", "flair", "skip_invalid", "max_words", "force", "format", "encoding"),
    *("scheduler", "workers", "device", "threads"),
)
ReadSetting = Callable[[str], tuple[str, str]]


def add_arguments(
    parser: ArgumentParser, read_seeds: Callable[[str], list[int]], read_setting: ReadSetting
) -> None:
    """Those that `train` lacks, or means otherwise."""
    add = parser.add_argument
    add("task", choices=studies.COMPARED_TASKS)
    add("--train", nargs="+", action="extend", required=True, metavar="FILE")
    add("--dev", metavar="FILE", help="picks each best model (default: held out from --train)")
    add("--test", nargs="+", action="extend", required=True, metavar="FILE", help="each is scored")
    add("--out", required=True, metavar="DIR", help="for the report, the results and the models")
    text = "default: 1 2 3"
    add("--seeds", "--seed", nargs="+", action="extend", type=read_seeds, metavar="N", help=text)
    add(
        "--variant",
        nargs="+",
        action="append",
        default=[],
        metavar=("NAME", "KEY=VALUE"),
        help="add a row with these settings, or change Baseline, \\BERT or +BERT; may be repeated",
    )
    add("--force", action="store_true", help="train finished runs again")
    parser.set_defaults(read_setting=read_setting)


def compare(arguments: Namespace) -> None:
    """Train models with and without BERT on your corpus, and compare them. It resumes."""
    given = [seed for listed in arguments.seeds or () for seed in listed]
    studies.compare(
        arguments.task,
        arguments.train,
        arguments.out,
        seeds=given or studies.DEFAULT_SEEDS,
        variants=_variants(arguments.variant, arguments.read_setting),
        settings=dict(arguments.set),
        show=partial(print, flush=True),
        **{name: getattr(arguments, name) for name in _PASSED_ON},
    )


def _variants(given: Sequence[list[str]], read_setting: ReadSetting) -> dict[str, dict[str, str]]:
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
            variants[name] = dict(map(read_setting, settings))
        except ArgumentTypeError as error:
            raise InputError(f"--variant {name!r}: {error}") from None
    return variants
