"""The names of devices."""

import re

from elit_bert.errors import InputError


def parse_device(device: str) -> tuple[str, int]:
    """`cpu` or `gpu`, and its number."""
    if not (match := re.fullmatch(r"(cpu|gpu)(?::([0-9]+))?", device)):
        raise InputError(f"unknown device {device!r}; choose auto, cpu, gpu or gpu:N")
    return match[1], int(match[2] or 0)
