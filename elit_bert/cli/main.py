"""Run a command, and turn what goes wrong into one message and an exit status."""

import io
import logging
import os
import sys
from collections.abc import Sequence

from elit_bert.cli.arguments import build_parser
from elit_bert.errors import ElitBertError, InputError
from elit_bert.progress import write_above_bars

FAILED, WRONG_INPUT, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        write_above_bars(prefix + record.getMessage())


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A report's ± must not end hours of work.
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("elit_bert")
    console, level = _Console(), log.level
    log.addHandler(console)
    log.setLevel(logging.INFO)
    try:
        arguments.run(arguments)
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (ElitBertError, OSError) as error:
        log.error("%s", error)
        return WRONG_INPUT if isinstance(error, InputError) else FAILED
    except KeyboardInterrupt:
        log.info("interrupted; run the same command to go on")
        return INTERRUPTED
    finally:
        log.removeHandler(console)
        log.setLevel(level)
    return 0
