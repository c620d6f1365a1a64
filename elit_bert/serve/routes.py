"""The server's routes: UDPipe's two, our JSON route, health, and those of the page."""

import json
from asyncio import to_thread
from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Mount, Route, Router
from starlette.staticfiles import StaticFiles

from elit_bert.corpus.limits import Limits, word_limit
from elit_bert.corpus.reading import Item, Reader
from elit_bert.corpus.rendering import render_corpus
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.writing import encode
from elit_bert.embeddings.bert.families import ENGLISH_WORDS
from elit_bert.errors import InputError
from elit_bert.models.language import foreign_language, is_chinese, sample_text
from elit_bert.models.model import Pipeline
from elit_bert.serve.guard import as_refusal
from elit_bert.serve.udpipe import COMPONENTS, Call, components_of, read_conllu, read_parameters
from elit_bert.serve.workers import Task, Workers, runner_for
from elit_bert.version import __version__
from elit_bert.visualize.layout import picture_of
from elit_bert.visualize.svg import draw_svg
from elit_bert.visualize.tikz import draw_tex

_PAGE = Path(__file__).with_name("page")
# The languages of the included models, with their codes in ISO 639-1 and 639-2.
_CODES = {"english": ("en", "eng"), "chinese": ("zh", "zho", "chi")}
_MOST_DRAWINGS = 50

Body = TypeVar("Body", bound=BaseModel)
_Word = Annotated[str, Field(pattern=r"^[^\t\n\r\x00]*[^\s\x00][^\t\n\r\x00]*$")]


class _Prediction(BaseModel):
    """The body of `/predict`. It has one of `text`, `sentences` and `conllu`."""

    model_config = ConfigDict(extra="forbid")

    text: str | None = None
    sentences: list[Annotated[list[_Word], Field(min_length=1)]] | None = None
    conllu: str | None = None
    model: str | None = None
    lines: Literal["auto", "wrapped", "sentence", "paragraph"] = "auto"
    probabilities: bool = True

    def items(self) -> Iterable[Item]:
        if [self.text, self.sentences, self.conllu].count(None) != 2:
            raise InputError('give one of "text", "sentences" and "conllu"')
        if self.conllu is not None:
            return read_conllu(self.conllu, "conllu")
        given = self.sentences if self.text is None else self.text
        return Reader(lines=self.lines).read_objects(given, has_segmenter=True)

    def metadata_fields(self) -> list[str]:
        """Name the further columns of its word table. Only CoNLL-U has any."""
        sentences = read_conllu(self.conllu or "", "conllu")
        return list(dict.fromkeys(name for sentence in sentences for name in sentence.metadata))


class _Drawings(BaseModel):
    """The body of `/page/draw`."""

    conllu: str
    to: Literal["svg", "tex"]
    caption: bool = True


class _Served:
    """A pipeline under the name by which requests ask for it."""

    def __init__(self, name: str, pipeline: Pipeline) -> None:
        self.name, self.pipeline = name, pipeline
        self.components = components_of(pipeline.columns, pipeline.reads_text)
        stated = [model.description.config.inputs.language for model in pipeline.models]
        codes = [*_CODES.get(name.partition("-")[0], ()), *stated]
        self.language = next((code for code in codes if code != "auto"), None)

    def answers_to(self, asked: str) -> bool:
        """Say whether `asked` is its name up to a hyphen, or a code of its language."""
        codes = next((c for c in _CODES.values() if self.language in c), (self.language,))
        return f"{self.name}-".startswith(f"{asked}-") or asked in codes

    def require(self, components: Iterable[str]) -> None:
        """Refuse a request for `components` that it lacks."""
        if lacking := [name for name in components if name not in self.components]:
            raise InputError(f"the model {self.name} has no {lacking[0]}")

    def wrong_language(self, text: str) -> str | None:
        """Say so if it is an English model, and `text` is clearly in another language."""
        if self._words >= ENGLISH_WORDS and (language := foreign_language(text, self._words)):
            return f"the text seems to be in {language}, but the model {self.name} is English"
        return None

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset(map(str.lower, self.pipeline.vocabulary()))


def build_app(workers: Workers, is_chosen_by_user: bool) -> Router:
    """Route requests to the `workers`.

    Unless the models were chosen by the user (`is_chosen_by_user`), a request that names none must
    be in English or Chinese.
    """
    routes = _Routes(workers, is_chosen_by_user)
    return Router(
        [
            Route("/", routes.page),
            Route("/models", routes.models, methods=["GET", "POST"]),
            Route("/process", routes.process, methods=["GET", "POST"]),
            Route("/predict", routes.predict, methods=["POST"]),
            Route("/health", routes.health),
            Route("/page/models", routes.page_models),
            Route("/page/predict", routes.page_predict, methods=["POST"]),
            Route("/page/draw", routes.page_draw, methods=["POST"]),
            Mount("/page", StaticFiles(directory=_PAGE)),
        ]
    )


class _Routes:
    """A method for each route. Long texts are read and written in threads, so others go on."""

    def __init__(self, workers: Workers, is_chosen_by_user: bool) -> None:
        self._workers, self._is_chosen_by_user = workers, is_chosen_by_user
        self._served = [_Served(*each) for each in workers.pipelines.items()]

    def _find(self, asked: str | None, items: Iterable[Item]) -> _Served:
        """Return the model that a request names, or else the default for its language."""
        names = ", ".join(served.name for served in self._served)
        if not asked:
            text = "" if self._is_chosen_by_user else sample_text(items)[1]
            default = self._default_for(text)
            if fault := default.wrong_language(text):
                raise InputError(f"{fault}; name one of the models {names} as `model`")
            return default
        fitting = [served for served in self._served if served.answers_to(asked)]
        if not fitting:
            raise InputError(f"there is no model {asked[:80]!r}; this server has {names}")
        return min(fitting, key=lambda served: served.name != asked)

    def _default_for(self, text: str) -> _Served:
        """Return the first Chinese model for Chinese `text`, and otherwise the first of all."""
        chinese = (served for served in self._served if served.answers_to("zh"))
        return next(chinese, self._served[0]) if is_chinese(text) else self._served[0]

    async def health(self, _: Request) -> Response:
        return JSONResponse({"status": "ok", "version": __version__, "busy": self._workers.is_busy})

    async def models(self, _: Request) -> Response:
        listed = {served.name: served.components for served in self._served}
        return JSONResponse({"models": listed, "default_model": self._served[0].name})

    async def process(self, request: Request) -> Response:
        def read(body: bytes) -> tuple[Call, _Served]:
            kind = request.headers.get("content-type", "")
            parameters = read_parameters(request.scope["query_string"], kind, body)
            call = Call(parameters)
            return call, self._find(
                parameters.get("model"), call.items() if call.components else ()
            )

        body = await request.body()
        run = runner_for(len(body) + len(request.scope["query_string"]))
        call, served = await run(read, body)
        served.require(call.components)
        asked = {column for name in call.components for column in COMPONENTS.get(name, ())}
        task = Task(served.name, frozenset(asked.intersection(served.pipeline.columns)))
        async with aclosing(self._workers.annotate(task, call.items(), run)) as blocks:
            parts = [await run(call.write, block, served.name) async for block in blocks]
        reply = {"model": served.name, "acknowledgements": [], "result": "".join(parts)}
        return await run(JSONResponse, reply)

    def _prepare(self, body: bytes, may_switch: bool = False) -> tuple[_Prediction, _Served, Task]:
        """Read a request. With `may_switch`, the text chooses among the default models."""
        asked = _parse(_Prediction, body)
        if may_switch and not self._is_chosen_by_user:
            asked.model = self._default_for(sample_text(asked.items())[1]).name
        served = self._find(asked.model, asked.items())
        served.require(["tokenizer"] * (asked.text is not None))
        return (
            asked,
            served,
            Task(served.name, frozenset(served.pipeline.columns), asked.probabilities),
        )

    async def predict(self, request: Request) -> Response:
        run = runner_for(len(body := await request.body()))
        asked, served, task = await run(self._prepare, body)
        async with aclosing(self._workers.annotate(task, asked.items(), run)) as blocks:
            records = [each async for block in blocks for each in await run(_records, block)]
        opening = f'{{"model": {json.dumps(served.name)}, "sentences": ['.encode()
        return Response(opening + b",".join(records) + b"]}\n", media_type="application/json")

    async def page(self, _: Request) -> Response:
        return FileResponse(_PAGE / "index.html")

    async def page_models(self, _: Request) -> Response:
        return JSONResponse(
            [
                {"name": each.name, "language": each.language, "components": each.components}
                for each in self._served
            ]
        )

    async def page_predict(self, request: Request) -> Response:
        """As `predict`, in lines of JSON: first the model, then each sentence when it is ready."""
        may_switch = "may-switch" in request.query_params
        asked, served, task = await to_thread(self._prepare, await request.body(), may_switch)
        warning = await to_thread(lambda: served.wrong_language(sample_text(asked.items())[1]))
        fields = await to_thread(asked.metadata_fields)

        async def lines() -> AsyncIterator[str]:
            yield json.dumps({"model": served.name, "warning": warning}) + "\n"
            try:
                async with aclosing(self._workers.annotate(task, asked.items())) as blocks:
                    is_first = True
                    async for block in blocks:
                        yield await to_thread(_lines_for_page, block, is_first, fields)
                        is_first = is_first and not block
            except Exception as error:  # The status has been sent already.
                yield json.dumps({"error": as_refusal(error).detail}) + "\n"

        return StreamingResponse(lines(), media_type="application/x-ndjson")

    async def page_draw(self, request: Request) -> Response:
        """Draw each sentence of some CoNLL-U, as `show` does."""

        def draw(body: bytes) -> list[str]:
            asked, drawings = _parse(_Drawings, body), []
            for sentence in islice(read_conllu(asked.conllu, "conllu"), _MOST_DRAWINGS):
                is_parsed = any(token.head is not None or token.edges for token in sentence)
                Limits(word_limit(self._workers.max_words, is_parsed)).enforce(sentence)
                row = "upos" if any(token.has("upos") for token in sentence) else "tags"
                picture = picture_of(sentence, rows=[row])
                picture = picture if asked.caption else picture._replace(title="")
                drawings.append((draw_svg if asked.to == "svg" else draw_tex)([picture]))
            return drawings

        return JSONResponse(await to_thread(draw, await request.body()))


def _parse(kind: type[Body], body: bytes) -> Body:
    """Read a JSON body, and name the first field that is wrong."""
    try:
        return kind.model_validate_json(body.removeprefix("\ufeff".encode()))
    except ValidationError as error:
        fault = error.errors()[0]
        is_word = fault["type"] == "string_pattern_mismatch"
        cause = "a word is empty, or holds a tab or a line break" if is_word else fault["msg"]
        raise InputError(f"{'.'.join(map(str, fault['loc'])) or 'the body'}: {cause}") from None


def _records(sentences: list[Sentence]) -> list[bytes]:
    return [encode(line.rstrip()) for line in render_corpus(sentences, "jsonl")]


def _lines_for_page(sentences: list[Sentence], is_first: bool, fields: list[str]) -> str:
    """Return a line for each sentence, with all the formats that the page shows or saves.

    Without the metadata's `fields`, the rows of CSV would wait in a temporary file.
    """
    rendered = [
        render_corpus(sentences, format, has_header=is_first, validates=False, fields=fields)
        for format in ("jsonl", "conllu", "csv")
    ]
    return "".join(
        f'{{"sentence": {record.rstrip()}, "conllu": {json.dumps(conllu)}, '
        f'"csv": {json.dumps(rows)}}}\n'
        for record, conllu, rows in zip(*rendered, strict=False)
    )
