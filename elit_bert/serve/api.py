"""Start the server: open its port, load its models, and serve until a signal ends it."""

import logging
import re
import signal
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from threading import current_thread, main_thread
from typing import TYPE_CHECKING, Any

from elit_bert.api import load
from elit_bert.corpus.folders import PathLike
from elit_bert.corpus.limits import Limits, word_limit
from elit_bert.errors import InputError, missing_package
from elit_bert.parallel.threads import set_threads, thread_count

if TYPE_CHECKING:
    from elit_bert.models.model import Pipeline

log = logging.getLogger(__name__)

HOST, PORT, MAX_MEGABYTES, MAX_REQUESTS = "127.0.0.1", 8001, 16, 64
_LONGEST_HEADERS = 1_000_000  # bytes; a GET request has its text in the address
_ORIGIN = re.compile(r"\*|https?://[^/\s]+")


def run_server(
    models: PathLike | Sequence[PathLike] | None = None,
    *,
    host: str = HOST,
    port: int = PORT,
    allow_origin: str | Sequence[str] = (),
    max_megabytes: float = MAX_MEGABYTES,
    max_requests: int = MAX_REQUESTS,
    max_words: int | None = None,
    bert: PathLike | None = None,
    int8: bool | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> None:
    """Serve a page, UDPipe's REST interface and a JSON route over HTTP, until Ctrl-C or SIGTERM.

    This needs the extra `serve`. It starts worker processes, so a script must call it under
    `if __name__ == "__main__":`.

    Args:
        models: A folder or name as `load` takes it, or a list of these. Each is served separately,
            and the first is the default. By default, the included models that download nothing.
        host: The address to listen on. By default, only this machine can connect.
        port: The port to listen on. 0 takes any free one.
        allow_origin: Other sites whose pages may call the server, such as `"https://example.org"`.
        max_megabytes: The maximum size of a request's body.
        max_requests: The maximum number of requests that run or wait. Further ones get a 503.
        max_words: The maximum number of words in a sentence. By default, 1,000 for a parser and
            100,000 for a tagger.
        bert: The name or folder of the models' transformer, if that has moved since training.
        int8: True quantizes the transformers to 8 bits. That is faster and a little less
            accurate, and works only on a CPU. False keeps floats, unless the model was trained
            with `int8`. By default, the model's `inputs.int8_prediction` decides.
        device: `"cpu"`, `"gpu"`, `"gpu:N"`, or `"auto"` for a GPU if one works.
        threads: The number of CPU threads. By default, one for every usable CPU.
    """
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise missing_package("starlette uvicorn", "serve")
    if min(max_megabytes, max_requests) <= 0:
        raise InputError("--max-megabytes and --max-requests must be above 0")
    Limits(word_limit(max_words, is_quadratic=True))  # It checks its value.
    origins = _checked_origins([allow_origin] if isinstance(allow_origin, str) else allow_origin)
    set_threads(threads)
    import uvicorn

    from elit_bert.serve.guard import Guard, Rules, is_loopback
    from elit_bert.serve.routes import build_app
    from elit_bert.serve.workers import Workers

    with _listen(host, port) as listener:
        named = [models] if isinstance(models, str | Path) else models
        pipelines = _load_all(named, bert=bert, int8=int8, device=device, threads=threads)
        address, port = listener.getsockname()[:2]
        rules = Rules(is_loopback(address), host, origins, max_megabytes, max_requests)
        with Workers(pipelines, threads or thread_count(), max_words) as workers:
            config = uvicorn.Config(
                Guard(build_app(workers, is_chosen_by_user=bool(named)), rules),
                log_config=None,
                access_log=False,  # The address of a GET request holds the user's text.
                lifespan="off",
                ws="none",
                h11_max_incomplete_event_size=_LONGEST_HEADERS,
            )
            url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
            server = uvicorn.Server(config)
            with _stopping_at_signals(server), _without_warnings():
                log.info("serving %s at %s (Ctrl-C stops it)", ", ".join(pipelines), url)
                server.run([listener])


def _checked_origins(origins: Sequence[str]) -> list[str]:
    checked = [origin.lower().removesuffix("/") for origin in origins]
    if wrong := [origin for origin in checked if not _ORIGIN.fullmatch(origin)]:
        raise InputError(f"--allow-origin takes a site such as https://example.org, not {wrong[0]}")
    return checked


def _listen(host: str, port: int) -> socket.socket:
    """Open the port. This comes before the models are loaded, so that it fails at once."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host or HOST, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"cannot listen on {host}, port {port}: {error}; choose another --port or --host"
        ) from None
    # Without this, a reply's body waits 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _load_all(models: Sequence[PathLike] | None, **options: Any) -> dict[str, "Pipeline"]:
    """Load each model under the name by which requests ask for it, which holds no path."""
    from elit_bert.models.folder import INCLUDED_MODELS

    if not models:
        included = INCLUDED_MODELS.items()
        return {name: load(path, **options) for name, path in included if all(map(_is_whole, path))}
    pipelines = {}
    for model in models:
        if (name := Path(model).resolve().name.removesuffix(".zip")) in pipelines:
            raise InputError(f"two models would both be served as {name}; rename one")
        pipelines[name] = load([model], **options)
    return pipelines


def _is_whole(folder: Path) -> bool:
    """Say whether an included model opens without a download."""
    from elit_bert.models.folder import read_description

    bert = read_description(folder).bert
    return bert is None or bert.is_included


@contextmanager
def _stopping_at_signals(server: Any) -> Iterator[None]:
    """Make SIGTERM a normal end. uvicorn raises it again when its requests have finished."""
    if current_thread() is not main_thread():
        yield
        return
    signals = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(number, server.handle_exit) for number in signals]
    try:
        yield
    finally:
        for number, handler in zip(signals, before, strict=True):
            signal.signal(number, handler)


@contextmanager
def _without_warnings() -> Iterator[None]:
    """Silence the package's warnings, since they quote the sentences that they are about."""
    package = logging.getLogger("elit_bert")
    level = package.level
    log.setLevel(log.getEffectiveLevel())
    package.setLevel(logging.ERROR)
    try:
        yield
    finally:
        package.setLevel(level)
        log.setLevel(logging.NOTSET)
