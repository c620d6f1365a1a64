"""The tasks by name. Each is imported when it is needed, so that `--help` stays quick."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, cast

from elit_bert.errors import InputError

if TYPE_CHECKING:
    from elit_bert.config import Config
    from elit_bert.tasks.base import Task, Trainable

TASKS = {
    "joint": "joint:JointTask",
    "tagger": "tagger:TaggerTask",
    "spans": "spans:SpansTask",
    "tree": "tree:TreeTask",
    "graph": "graph:GraphTask",
    "transition": "transition:TransitionTask",
    "segmenter": "segmenter.task:SegmenterTask",
}
TRAINABLE = TASKS | {"charlm": "charlm:CharLanguageModelling"}


def find_task(name: str) -> "Task":
    return cast("Task", find_trainable(name, TASKS))


def find_trainable(name: str, table: dict[str, str] = TRAINABLE) -> "Trainable":
    if name not in table:
        raise InputError(f"unknown task {name!r}; choose from {', '.join(table)}")
    return cast("Trainable", resolve_name(f"{__package__}.{table[name]}")())


def preset_config(task: str, preset: str) -> "Config":
    return find_trainable(task).preset(preset)
