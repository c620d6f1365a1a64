"""UDPipe's REST interface: the parameters of `/process`, and its formats of input and output."""

import email
import io
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from urllib.parse import parse_qsl

import regex

from elit_bert.corpus.formats import conllu
from elit_bert.corpus.limits import MAX_WORD_LENGTH
from elit_bert.corpus.lines import Line, decode_lines, split_blocks
from elit_bert.corpus.provenance import opens_document, with_documents
from elit_bert.corpus.raw_text import Document, split_document, string_lines
from elit_bert.corpus.reading import Item
from elit_bert.corpus.rendering import render_corpus
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import BLANK, NO_SPACE, SurfaceToken
from elit_bert.corpus.writing import encode
from elit_bert.errors import InputError
from elit_bert.version import __version__

# What each of UDPipe's components predicts.
COMPONENTS = {
    "tagger": frozenset({"lemma", "upos", "xpos", "feats"}),
    "parser": frozenset({"head", "deprel", "edges"}),
}
_TOKENIZER_OPTIONS = ("presegmented", "ranges", "normalized_spaces")
# Formats, with their options.
_INPUTS = {"conllu": ("v2",), "horizontal": (), "vertical": ()}
_OUTPUTS = {
    **{"conllu": ("v2",), "horizontal": ("paragraphs",), "vertical": ("paragraphs",)},
    "plaintext": ("normalized_spaces",),
}
_MOST_PARAMETERS = 100
_NO_BREAK_SPACE = "\xa0"  # stands for a space within a word of the horizontal format
_ESCAPES = {" ": r"\s", "\t": r"\t", "\r": r"\r", "\n": r"\n", "|": r"\p", "\\": r"\\"}
_ESCAPED = {escape: character for character, escape in _ESCAPES.items()}
_SPACES = re.compile(r"\s*")
_ENDLESS_ACCENTS = regex.compile(rf"(?<!\p{{M}})\p{{M}}{{{MAX_WORD_LENGTH}}}")


def read_parameters(query: bytes, content_type: str, body: bytes) -> dict[str, str]:
    """Return the parameters of a `query` string and of a form's `body`, which wins.

    The form is read in memory: Starlette's reader would put a large upload into a file.
    """
    kind = content_type.partition(";")[0].strip().lower()
    try:
        parameters = _url_encoded(query)
        if kind == "multipart/form-data":
            return parameters | _multipart(content_type, body)
        if body and kind != "application/x-www-form-urlencoded":
            raise InputError(
                "the body must be application/x-www-form-urlencoded or multipart/form-data, "
                f"not {kind or 'of no type'}; JSON goes to /predict"
            )
        return parameters | _url_encoded(body)
    except UnicodeDecodeError:
        raise InputError("the request is not UTF-8 text; convert it to UTF-8") from None
    except (ValueError, RecursionError):
        raise InputError("the form is malformed, or has too many parameters") from None


def _url_encoded(form: bytes) -> dict[str, str]:
    return dict(parse_qsl(form.decode(), True, errors="strict", max_num_fields=_MOST_PARAMETERS))


def _multipart(content_type: str, body: bytes) -> dict[str, str]:
    form = email.message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    if form.defects:
        raise InputError("the multipart form is cut short, or lacks the boundary that it names")
    parameters = {}
    for part in form.walk():
        name = part.get_param("name", header="content-disposition")
        if isinstance(name, str) and isinstance(value := part.get_payload(decode=True), bytes):
            parameters[name] = value.decode()
    return parameters


def components_of(columns: Collection[str], reads_text: bool) -> list[str]:
    """Name the components of a model that predicts these `columns`, and perhaps `reads_text`."""
    found = [name for name, filled in COMPONENTS.items() if not filled.isdisjoint(columns)]
    return ["tokenizer"] * reads_text + found


class Call:
    """One call of `/process`. A parameter counts by being present, even if it is blank.

    Attributes:
        data: The input, normalized to NFC.
        components: Those of `tokenizer`, `tagger` and `parser` that are asked for.
    """

    def __init__(self, parameters: Mapping[str, str]) -> None:
        if "data" not in parameters:
            raise InputError("the parameter data is missing; it holds the text")
        self.data = _normalized(parameters["data"])
        self.components = [name for name in COMPONENTS if parameters.get(name, "none") != "none"]
        for name in self.components:
            _options(f"the {name}", parameters[name], ())
        if "tokenizer" in parameters:  # Clients send `input` beside it, which is then ignored.
            self.components.insert(0, "tokenizer")
            options = _options("the tokenizer", parameters["tokenizer"], _TOKENIZER_OPTIONS)
            self._input, self._input_options = "raw", options
        else:
            self._input, self._input_options = _format("input", parameters, _INPUTS)
        self._output, self._output_options = _format("output", parameters, _OUTPUTS)
        self._written, self._follows_blank_line = 0, True  # of sentences
        self._read = 0  # characters of raw text, up to the next token or what stands before it

    def items(self) -> Iterator[Item]:
        """Read the input as paragraphs of raw text, or as sentences."""
        if self._input == "raw":
            lines = "sentence" if "presegmented" in self._input_options else None
            return split_document(Document(string_lines(self.data)), lines)
        if self._input == "conllu":
            return read_conllu(self.data, "data")
        return _read_words(_lines(self.data, "data"), self._input)

    def write(self, sentences: list[Sentence], model: str) -> str:
        """Return the output for the next `sentences`, which the `model` of this name annotated."""
        texts, is_first = [], not self._written
        for sentence in sentences:
            if self._input == "raw":
                self._restore_layout(sentence)
            if self._output == "conllu":
                _sign(sentence, None if self._written else model)
            else:
                texts.append(self._as_text(sentence))
            self._written += 1
        rendered = texts or render_corpus(sentences, "conllu", has_header=is_first, validates=False)
        return "".join(rendered)

    def _restore_layout(self, sentence: Sentence) -> None:
        """Note the white space around each token in MISC, and with `ranges` its offsets."""
        spans, options = sentence.spans(), self._input_options
        # `# text` gets single spaces, since MISC has the rest. Our own offsets would not fit it.
        dropped: tuple[str, ...] = ("# offsets =", "# gaps =")
        if "presegmented" in options and not self._follows_blank_line:
            dropped += ("# newpar",)
        sentence.comments = [
            " ".join(text.split()) for text in sentence.comments if not text.startswith(dropped)
        ]
        if not self._written and not opens_document(sentence):
            sentence.comments.insert(0, "# newdoc")
        for token in sentence.surface():
            start, end = spans[token.words[0]]
            before, within = self.data[self._read : start], self.data[start:end]
            after = _SPACES.match(self.data, end)[0]  # type: ignore[index]
            self._read, entries = end + len(after), []
            self._follows_blank_line = after.count("\n") > 1
            if token.is_spaced and not after:
                entries.append(NO_SPACE)
            if "normalized_spaces" not in options:
                unusual = {
                    "SpacesAfter": after if after != " " or not token.is_spaced else "",
                    "SpacesBefore": before,
                    "SpacesInToken": within if within != token.form else "",
                }
                entries += [f"{name}={_escape(text)}" for name, text in unusual.items() if text]
            if "ranges" in options:
                entries.append(f"TokenRange={start}:{end}")
            if entries:
                given = [entry for entry in _misc(sentence, token) if entry != BLANK]
                _set_misc(sentence, token, "|".join(given + entries))

    def _as_text(self, sentence: Sentence) -> str:
        options = self._output_options
        if self._output == "plaintext" and not options:
            return "".join(_as_written(sentence, token) for token in sentence.surface())
        opens_paragraph = opens_document(sentence) or any(
            comment.startswith("# newpar") for comment in sentence.comments
        )
        gap = "\n" * bool(options and self._written and opens_paragraph)
        if self._output == "plaintext":
            return f"{gap}{sentence.text}\n"
        if self._output == "vertical":
            return gap + "\n".join(sentence.forms) + "\n\n"
        return gap + " ".join(form.replace(" ", _NO_BREAK_SPACE) for form in sentence.forms) + "\n"


def _normalized(data: str) -> str:
    if "\0" in data:
        raise InputError("data holds a NUL character, so it is not UTF-8 text")
    if not data.isascii() and _ENDLESS_ACCENTS.search(data):  # NFC sorts them in quadratic time.
        raise InputError(f"data has a word of over {MAX_WORD_LENGTH:,} characters")
    return unicodedata.normalize("NFC", data.removeprefix("\ufeff"))


def _options(owner: str, text: str, known: Collection[str]) -> set[str]:
    """Read options that are joined by semicolons, and refuse one that we lack by its name."""
    options = {option.strip().partition("=")[0] for option in text.split(";")} - {""}
    if unknown := sorted(options.difference(known)):
        offered = f"it has {', '.join(known)}" if known else "it has none, so leave it blank"
        raise InputError(f"{owner} has no option {unknown[0][:80]!r}; {offered}")
    return options


def _format(
    parameter: str, parameters: Mapping[str, str], known: Mapping[str, Collection[str]]
) -> tuple[str, set[str]]:
    name, _, options = (parameters.get(parameter) or "conllu").partition("=")
    if name not in known:
        raise InputError(f"there is no {parameter} format {name[:80]!r}; use {', '.join(known)}")
    return name, _options(f"the {parameter} format {name}", options, known[name])


def _lines(text: str, source: str) -> Iterator[Line]:
    return decode_lines(io.BufferedReader(io.BytesIO(encode(text))), source, "utf-8")


def read_conllu(text: str, source: str) -> Iterator[Sentence]:
    """Read a `text` as CoNLL-U. Errors call it `source`."""
    return with_documents(map(conllu.parse, split_blocks(_lines(text, source))))


def _read_words(lines: Iterable[Line], format: str) -> Iterator[Sentence]:
    """Read the horizontal or the vertical format. Neither has comments, so # is a word."""
    is_horizontal, last_line = format == "horizontal", -2
    for block in split_blocks(lines, lambda _: False, has_a_row_each=is_horizontal):
        if is_horizontal:
            words = re.findall("[^ \t]+", block.rows[0].text)
            forms = [word.replace(_NO_BREAK_SPACE, " ") for word in words]
        else:
            forms = [line.text.partition("\t")[0].strip(" ") for line in block.rows]
        if "" in forms:
            raise block.rows[forms.index("")].error("the first field, which is the word, is empty")
        sentence = Sentence.from_forms(forms)
        if block.rows[0].number - last_line > (1 if is_horizontal else 2):
            sentence.comments.append("# newpar")  # One more blank line ends a paragraph.
        last_line = block.rows[-1].number
        yield sentence


def _sign(sentence: Sentence, model: str | None) -> None:
    """Name the program and the model in the first sentence, in place of an earlier call's."""
    if model:
        names = {"# generator = ": f"elit-bert {__version__}", "# udpipe_model = ": model}
        kept = [text for text in sentence.comments if not text.startswith(("# udpipe_", *names))]
        sentence.comments = [*(key + value for key, value in names.items()), *kept]


def _multiword_row(sentence: Sentence, token: SurfaceToken) -> int | None:
    for number, row in enumerate(sentence.extra_rows):
        if row.position == token.words[0] and not row.is_empty_node:
            return number
    return None


def _misc(sentence: Sentence, token: SurfaceToken) -> list[str]:
    """Return the entries of a token's MISC. A multiword token has them in its own row."""
    row = _multiword_row(sentence, token)
    misc = sentence[token.words[0]].misc if row is None else sentence.extra_rows[row].cells[9]
    return misc.split("|")


def _set_misc(sentence: Sentence, token: SurfaceToken, misc: str) -> None:
    if (number := _multiword_row(sentence, token)) is None:
        sentence[token.words[0]].misc = misc
    else:
        row = sentence.extra_rows[number]
        sentence.extra_rows[number] = row._replace(cells=(*row.cells[:9], misc))


def _escape(text: str) -> str:
    return "".join(_ESCAPES.get(character, character) for character in text)


def _as_written(sentence: Sentence, token: SurfaceToken) -> str:
    """Return a token with the white space that MISC notes around it."""
    noted = {
        name: re.sub(r"\\.", lambda found: _ESCAPED.get(found[0], found[0]), value)
        for name, _, value in (entry.partition("=") for entry in _misc(sentence, token))
    }
    after = noted.get("SpacesAfter", " " * token.is_spaced)
    return noted.get("SpacesBefore", "") + noted.get("SpacesInToken", token.form) + after
