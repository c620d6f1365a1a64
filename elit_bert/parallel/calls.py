"""A call that another process makes for us, by the function's name."""

import logging
from logging.handlers import BufferingHandler
from pkgutil import resolve_name
from typing import Any

Answer = tuple[Any, list[str]]  # the result, and the warnings that the user should see


def call_by_name(function: str, arguments: tuple[Any, ...]) -> Answer:
    """`function` is `module:name`."""
    logger, warnings = logging.getLogger("elit_bert"), BufferingHandler(10**9)
    warnings.setLevel(logging.WARNING)
    logger.addHandler(warnings)
    try:
        result = resolve_name(function)(*arguments)
        return result, [record.getMessage() for record in warnings.buffer]
    finally:
        logger.removeHandler(warnings)
