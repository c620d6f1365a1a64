"""The commands, their flags and their help. A released flag keeps its spelling and meaning.

Each flag is stored under the name of the keyword argument that it sets in the Python interface.
"""

from argparse import (
    Action,
    ArgumentError,
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    Namespace,
)
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from elit_bert import api
from elit_bert.api.training import PIPELINE
from elit_bert.cli import commands
from elit_bert.console import visible
from elit_bert.corpus.formats.table import INPUT_FORMATS, OUTPUT_FORMATS
from elit_bert.corpus.limits import MAX_TAGGED_WORDS, MAX_WORDS, ON_ERROR
from elit_bert.corpus.raw_text import LINES
from elit_bert.data.api import prepare_data
from elit_bert.data.licensed import RELEASES
from elit_bert.data.review import FOLDS, TOP
from elit_bert.embeddings.bert.families import POOLINGS
from elit_bert.errors import InputError
from elit_bert.inference.runtimes import RUNTIMES
from elit_bert.reproduce.api import COMPARED_TASKS
from elit_bert.scoring.evaluation import BREAKDOWNS
from elit_bert.scoring.scorers import SCORERS
from elit_bert.serve.api import HOST, MAX_MEGABYTES, MAX_REQUESTS, PORT, run_server
from elit_bert.tasks.catalog import TRAINABLE
from elit_bert.version import __version__
from elit_bert.visualize.layout import ROWS
from elit_bert.visualize.show import DRAWINGS

_SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend"}
_MOVED_BERT = "the model's transformer, if it has moved since training"
_INT8 = "quantize the transformer to 8 bits: faster, a little less accurate, and only on a CPU"
_INT8_OR_NOT = f"{_INT8} (default: as the model says)"
_FLAIR = "Flair's forward and backward character language models"
_MAX_WORDS = (
    f"maximum words in a sentence (default: {MAX_WORDS} for a parser, {MAX_TAGGED_WORDS} for a "
    "tagger)"
)


class _Parser(ArgumentParser):
    """A parser that takes no abbreviations, which would break when a later flag shares one."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        super().error(visible(message))  # It may quote a file's name with control characters.


class _Flags:
    """Adds arguments to a parser or to one of its groups. Each one must have help."""

    def __init__(self, container: Any) -> None:
        self.container = container

    def __call__(self, names: str, help: str, **options: Any) -> None:
        """Add an argument. `names` is as the help shows it, such as `-o --output OUT`."""
        flags = [name for name in names.split() if name.startswith("-")]
        values = [name for name in names.split() if not name.startswith("-")]
        if not flags:  # A positional argument is its keyword, and then how the help shows it.
            flags = [values.pop(0)]
        if values:
            options["metavar"] = values[0] if len(values) == 1 else tuple(values)
        elif flags[0].startswith("-") and "choices" not in options:
            options.setdefault("action", "store_true")
        self.container.add_argument(*flags, help=help, **options)

    def group(self, title: str) -> "_Flags":
        """Start a section of the help."""
        return _Flags(self.container.add_argument_group(title))

    def one_of(self) -> "_Flags":
        """Start a set of flags of which only one may be given."""
        return _Flags(self.container.add_mutually_exclusive_group())


class _StoreSetting(Action):
    """Collects each `--set KEY=VALUE` in one dict."""

    def __call__(self, _: ArgumentParser, given: Namespace, text: Any, __: Any = None) -> None:
        try:
            key, value = commands.parse_setting(text)
        except InputError as error:
            raise ArgumentError(self, str(error)) from None
        given.settings = given.settings | {key: value}


def build_parser() -> ArgumentParser:
    """Build the parser. Its result has the command's function as `run`, and that one's keywords."""
    parser = _Parser(
        prog="elit-bert",
        description="Train, run and score taggers and dependency parsers on BERT embeddings.",
        epilog="`elit-bert COMMAND --help` describes a command. A file named - is standard input.",
    )
    parser.add_argument("--version", action="version", version=f"elit-bert {__version__}")
    top = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def command(name: str, run: Callable[..., None], text: str, within: Any = top) -> _Flags:
        subparser = within.add_parser(name, help=text, description=text)
        subparser.set_defaults(run=run)
        return _Flags(subparser)

    text = "Train a model. Run the same command again to resume."
    _train(command("train", commands.train, text))
    text = "Annotate raw text, documents or a corpus. With -o or --out-dir, it can resume."
    _predict(command("predict", commands.predict, text))
    text = "Score a system's output against gold annotation, as the official scorers do."
    _evaluate(command("evaluate", commands.evaluate, text))
    text = "Rank sentences to annotate next (with --model), or a treebank's likely errors."
    _review(command("review", commands.review, text))
    _show(command("show", api.show, "Draw trees and graphs in the terminal, or as figures."))
    text = "Serve a page for trying the models, UDPipe's REST interface, and a JSON route."
    _serve(command("serve", run_server, text))
    _convert(command("convert", api.convert, "Rewrite a corpus in another format."))
    text = "Compute BERT's or Flair's embeddings of a corpus, and cache them for training."
    _embed(command("embed", commands.embed, text))
    text = "Run the papers' experiments, and write a report."
    _reproduce(command("reproduce", commands.reproduce, text))
    text = "Train models with and without BERT on your corpus, and compare them. It can resume."
    _compare(command("compare", commands.compare, text))
    text = "Pack a model into one zip file, or write its networks as ONNX files."
    _export(command("export", commands.export, text))
    add = command("doctor", commands.doctor, "Check the installation, and say how to fix problems.")
    add("--gpu", "also run every network on the GPU, and compare its values with the CPU's")

    text = "List, check or prepare corpora."
    data = top.add_parser("data", help=text, description=text)
    actions = data.add_subparsers(title="actions", required=True, metavar="ACTION")
    text = "Show which corpora and vectors are present, and how to get the others."
    command("list", commands.data_list, text, actions)
    text = "Report a corpus's size, labels and likely errors before you train on it."
    _check(command("check", commands.data_check, text, actions))
    text = "Convert a licensed corpus into the paper's train, dev and test files."
    _prepare(command("prepare", prepare_data, text, actions))
    return parser


def _train(add: _Flags) -> None:
    text = (
        "pipeline (a segmenter and a joint model, for raw text), joint (tags, lemmas and trees), "
        "tagger, spans (entities or chunks), tree (biaffine parser), graph (semantic parser), "
        "transition (transition-based parser), segmenter (sentences and words), or charlm "
        "(Flair's character language models)"
    )
    add("task TASK", text, choices=[*TRAINABLE, PIPELINE])
    _training_data(add)
    add("--out DIR", "folder for the model", required=True)
    add("--seed N", "random seed (default: the preset's)", type=int)
    add("--force", "replace another model in --out")
    _training(add)
    _teacher(add)
    _hardware(add, "; to train on several GPUs, gpu:0,gpu:1")


def _teacher(add: _Flags) -> None:
    silver = add.group("learning from a lexicon, raw text and a teacher")
    text = "full-form lexicon for lemmas: lines of form, lemma and tag, or a UniMorph file"
    silver("--lexicon FILE", text, **_SEVERAL)
    text = "model that labels --text as silver data; repeat it to run several in order"
    silver("--teacher MODEL", text, action="append")
    text = "raw text for --teacher to label; its words are also evidence for lemmas"
    silver("--text FILE|DIR", text, **_SEVERAL)
    text = "sentences to leave out of --text, like --dev (default: the test files beside --train)"
    silver("--test FILE", text, **_SEVERAL)


def _review(command: _Flags) -> None:
    command("source FILE", "text to annotate with --model, or else the treebank to check")
    text = f"how many to list (default: {TOP}, and with --json all), and to write with -o"
    command("--top N", text, type=int)
    command("--json", "print one JSON object on each line")
    command("--force", "allow -o to replace a file; without --model, train the folds again")

    add = command.group("sentences that a model is least sure of")
    text = "model, as for predict; repeat it to run several in order"
    add("--model MODEL", text, action="append", dest="models")
    add("-o --output OUT", "write the first sentences, annotated, as a draft to correct")
    add("--keep-existing", "fill only empty (_) cells, and use the given ones")
    add("--lines", "what one line of raw text is, as for predict", choices=LINES)

    add = command.group("likely errors, by cross-validation (without --model)")
    add("--folds K", f"number of folds, each with a joint model (default: {FOLDS})", type=int)
    add("--train FILE", "more data that every fold learns from", **_SEVERAL)
    add("--dev FILE", "development data, to pick the best epoch (default: held out)")
    add("--out DIR", "folder for the folds' models (default: in the cache)")
    add("--seed N", "random seed (default: the preset's)", type=int)
    _training(command)
    _teacher(command)
    _hardware(command)


def _compare(add: _Flags) -> None:
    add("task TASK", f"what to train: {', '.join(COMPARED_TASKS)}", choices=COMPARED_TASKS)
    _training_data(add)
    either = _Flags(add.container.add_mutually_exclusive_group(required=True))
    either("--test FILE", "test data; each file is scored separately", **_SEVERAL)
    either("--folds K", "instead, cross-validate on --train in K folds", type=int)
    add("--out DIR", "folder for the report, the results and the models", required=True)
    text = "train each model with these random seeds (default: 1 2 3)"
    add("--seeds --seed N", text, type=_parse_seeds, default=[], **_SEVERAL)
    text = "add a row with these settings, or change the row Baseline, \\BERT or +BERT; repeatable"
    add("--variant NAME KEY=VALUE", text, nargs="+", action="append", default=[], dest="variants")
    add("--force", "train finished runs again")
    _training(add)
    _cluster(_hardware(add))


def _training_data(add: _Flags) -> None:
    add("--train FILE", "training data", required=True, **_SEVERAL)
    add("--dev FILE", "development data, to pick the best epoch (default: held out from --train)")


def _training(command: _Flags) -> None:
    """Add the sections that `train` and `compare` share."""
    add = command.group("settings")
    text = "settings to start from; paper has the published ones (default: fast)"
    add("--preset", text, choices=("paper", "cpu", "fast"), default="fast")
    add("--config FILE.toml", "file of settings, applied over the preset")
    _set(add, "change one setting, such as training.epochs=10")
    add("--init MODEL", "continue from this trained model; new labels are added to its own")
    text = "time limit for training and dev scoring; embedding does not count"
    add("--max-minutes N", text, type=float)

    add = command.group("embeddings")
    text = "transformer: a Hugging Face name, a folder, or none (default: chosen by language)"
    add("--bert NAME|DIR|none", text)
    add("--language CODE", "language for that choice, such as en (default: detected)")
    add("--fine-tune", "also train the transformer's top layers (default: it is frozen)")
    add("--int8", _INT8)
    add("--vectors FILE|NAME", "static word vectors, such as GloVe (default: learn embeddings)")
    add("--flair FORWARD BACKWARD", _FLAIR, nargs=2)

    add = _input(command)
    add("--max-words N", _MAX_WORDS, type=int)
    add("--skip-invalid", "leave out sentences that are invalid or too long, instead of stopping")


def _predict(command: _Flags) -> None:
    text = "files or folders of raw or tokenized text, of JSONL or CSV documents, or of a corpus"
    command("source INPUT", text, nargs="+")

    add = command.group("models")
    text = (
        "folder or zip of a model or pipeline, or the included english, english-fast, "
        "english-large, chinese or chinese-large; repeat it to run several in order (default: "
        "english, or chinese for Chinese text)"
    )
    add("--model MODEL", text, action="append", dest="models")
    add("--bert NAME|DIR", _MOVED_BERT)
    add("--int8", _INT8_OR_NOT, action=BooleanOptionalAction)
    add("--beam N", "beam width of a transition parser; 1 is greedy (default: its own)", type=int)
    add("--keep-existing", "fill only empty (_) cells, and build the tree around the given heads")

    add = _input(command)
    text = "what one line of raw text is (default: auto, which tells wrapped lines from others)"
    add("--lines", text, choices=LINES)
    add("--dictionary FILE", "terms and names that the segmenter keeps whole, one on each line")
    add("--text-field NAME", "JSONL or CSV field that holds a document's text (default: text)")
    add("--id-field NAME", "field that holds a document's id (default: id, or else its number)")
    add("--max-words N", _MAX_WORDS, type=int)
    text = "stop at a sentence that is too long, or pass it on unannotated (default: stop)"
    add("--on-error", text, choices=ON_ERROR, default="stop")
    text = "annotate only part I of N of the input; with --out-dir, of the list of files"
    add("--shard I/N", text)

    add = command.group("output")
    either = add.one_of()
    _output_file(either)
    text = "write a .gz file there for each input file, mirror its folders, skip finished ones"
    either("--out-dir DIR", text, type=Path)
    _output_format(add)
    add("--probabilities", "add the probability of each decision; needs --to jsonl")
    add("--force", "allow an output to replace an input file, or another job's output in --out-dir")

    add = _hardware(command)
    text = "library that runs the networks (default: auto, the faster one that is installed)"
    add("--runtime", text, choices=RUNTIMES, default="auto")
    add("--batch-words N", "maximum words per batch (default: chosen for the device)", type=int)
    _cluster(add)


def _evaluate(add: _Flags) -> None:
    add("gold GOLD", "file with the gold annotation")
    add("system SYSTEM", "file with the predicted annotation")
    text = f"{', '.join(SCORERS)} (default: the official one for the gold file's format)"
    add("--scorer NAME", text, choices=SCORERS)
    add("--train FILE", "training data, to add the accuracy on out-of-vocabulary words", **_SEVERAL)
    add("--by", "add scores by arc label, sentence length or arc distance", choices=BREAKDOWNS)
    add("--against OTHER", "a second system's output, to test whether they differ significantly")
    add("--json", "print one JSON object of unrounded percentages")
    _input(add)


def _show(add: _Flags) -> None:
    add("source FILE", "annotated corpus to draw")
    add("--gold FILE", "gold annotation of the same words; tags and arcs that differ are marked")
    text = "draw only these sentences, counted from 1, such as 3,7 or 1-20 (default: all)"
    add("--sentences N[-M],...", text)
    add("--sent-id ID", "draw only the sentence with this id; repeatable", action="append")
    text = f"what stands under the words: none, or some of {','.join(ROWS)} (default: tags)"
    add("--rows ROW,...", text, default="tags")
    _output_file(add)
    add("--to", "kind of drawing (default: by OUT's extension, or else text)", choices=DRAWINGS)
    add("--force", "allow OUT to replace an input file")
    _input(add)


def _serve(add: _Flags) -> None:
    text = (
        "model or pipeline to serve; repeat it to offer several, of which the first is the default "
        "(default: the included ones that download nothing)"
    )
    add("--model MODEL", text, action="append", dest="models")
    add("--bert NAME|DIR", _MOVED_BERT)
    add("--host H", f"address to listen on (default: {HOST}, only this machine)", default=HOST)
    add("--port N", f"port; 0 takes any free one (default: {PORT})", type=int, default=PORT)
    text = "let the pages of this site call the server, such as https://example.org; repeatable"
    add("--allow-origin URL", text, action="append", default=[])
    limit = add.group("limits")
    text = f"maximum size of a request (default: {MAX_MEGABYTES})"
    limit("--max-megabytes N", text, type=float, default=MAX_MEGABYTES)
    text = f"maximum requests that run or wait; the rest get a 503 (default: {MAX_REQUESTS})"
    limit("--max-requests N", text, type=int, default=MAX_REQUESTS)
    limit("--max-words N", _MAX_WORDS, type=int)
    _hardware(add)("--int8", _INT8_OR_NOT, action=BooleanOptionalAction)


def _convert(add: _Flags) -> None:
    add("source INPUT", "corpus to convert, or a folder of them", nargs=1)
    _output_file(add)
    _output_format(add)
    add("--force", "allow OUT to replace the input file")
    _input(add)


def _embed(add: _Flags) -> None:
    add("source INPUT", "corpus files", nargs="+")
    add("--bert NAME|DIR", "transformer: a Hugging Face name or a folder")
    add("--int8", _INT8)
    add("--flair FORWARD BACKWARD", _FLAIR, nargs=2)
    text = (
        "transformer layers to average: middle (the default), inner, upper, last, or numbers such "
        "as 5-8; repeat it to cache several choices"
    )
    add("--layers LAYERS", text, action="append")
    text = "how a word's subwords become one vector (default: average); repeatable"
    add("--pooling", text, action="append", choices=POOLINGS)
    text = f"maximum words in a sentence (default: {MAX_TAGGED_WORDS})"
    _input(add)("--max-words N", text, type=int)
    _cluster(_hardware(add))


def _export(add: _Flags) -> None:
    add("model MODEL", "folder of a single model; for a zip, also a pipeline")
    text = (
        "zip file that --model opens, or a folder for standalone ONNX files (default: add the "
        "graphs to MODEL, so that an older model loads without MXNet)"
    )
    add("-o --out FILE.zip|DIR", text)
    add("--with-transformer", "put the transformer into the zip too, so that it opens offline")
    add("--bert NAME|DIR", _MOVED_BERT)
    add("--force", "replace an earlier export in --out")


def _reproduce(add: _Flags) -> None:
    text = "size of the experiments, from a short trial to the papers' own (default: quick)"
    add("--profile", text, choices=("quick", "cpu", "paper"), default="quick")
    add("--only NAME", "run only these experiments, such as anchors or table4a", **_SEVERAL)
    text = "random seeds, such as 1 2 3 (default: the profile's)"
    add("--seeds SEED", text, type=_parse_seeds, default=[], **_SEVERAL)
    _set(add, "also run each row with this setting, and show it under the unchanged row")
    text = "folder for the results and the report (default: results)"
    add("--results DIR", text, type=Path, default=Path("results"))
    instead = add.one_of()
    for flag, action, text in (
        ("--dry-run", "dry-run", "only print the plan, and what is missing for it"),
        ("--download-only", "download", "only download the corpora, transformers and vectors"),
        ("--report-only", "report", "only write the report, from the stored results"),
    ):
        instead(flag, text, dest="action", action="store_const", const=action, default="run")
    add("--shard I/N", "do only part I of N of the runs, and write no report")
    _cluster(_hardware(add))


def _check(add: _Flags) -> None:
    add("files FILE", "corpus files; give the training file first", nargs="+")
    add("--vectors FILE|NAME", "also report how many of the words these static vectors cover")
    add("--bert NAME|DIR", "also report this transformer's rate of unknown subwords")
    text = f"report sentences with more words than this (default: {MAX_WORDS})"
    _input(add)("--max-words N", text, type=int, default=MAX_WORDS)


def _prepare(add: _Flags) -> None:
    add("release", "which corpus it is", choices=RELEASES)
    add("source FOLDER", "folder of the unpacked corpus", nargs="?", type=Path)
    add("--out DIR", "folder for the result (default: $ELIT_BERT_DATA, or the cache)", type=Path)
    text = "converter to dependencies: Stanford Parser 3.3.0 for ptb, Penn2Malt for ctb"
    add("--jar JAR", text, type=Path)
    add("--head-rules FILE", "head rules for Penn2Malt (default: Zhang and Clark's)", type=Path)
    text = "dependency files that you have converted yourself, instead of --jar"
    add("--converted TRAIN DEV TEST", text, nargs=3, type=Path, default=())
    add("--keep-tags", "for ptb: keep the given tags and lemmas, instead of predicting them")
    add("--lemma-corpus FILE", "for ptb: corpus to learn lemmas from (default: UD EWT)", type=Path)
    _set(add, "change one setting of the taggers that jackknife the corpus")
    _hardware(add)


def _set(add: _Flags, help: str) -> None:
    add("--set KEY=VALUE", f"{help}; repeatable", action=_StoreSetting, default={}, dest="settings")


def _input(command: _Flags) -> _Flags:
    """Add the section on reading files, and return it for more flags."""
    add = command.group("input")
    text = f"format of the input (default: detected): {', '.join(INPUT_FORMATS)}"
    add("--format FORMAT", text, choices=INPUT_FORMATS)
    add("--encoding NAME", "text encoding of the input (default: UTF-8)")
    return add


def _output_file(add: _Flags) -> None:
    add("-o --output OUT", "file to write (default: standard output)", default="-")


def _output_format(add: _Flags) -> None:
    text = "format of the output (default: by OUT's extension, or else the input's): "
    add("--to FORMAT", text + ", ".join(OUTPUT_FORMATS), choices=OUTPUT_FORMATS)


def _hardware(command: _Flags, more_devices: str = "") -> _Flags:
    """Add the section on devices, and return it for more flags."""
    add = command.group("hardware")
    text = f"cpu, gpu, gpu:N, or auto (the default) for a GPU if one works{more_devices}"
    add("--device DEVICE", text, default="auto")
    add("--threads N", "number of CPU threads (default: one for every usable CPU)", type=int)
    return add


def _cluster(add: _Flags) -> None:
    either = add.one_of()
    either("--workers N", "start this many Dask workers on this machine", type=int)
    either("--scheduler ADDRESS", "use a running Dask cluster, whose workers must see your files")


def _parse_seeds(text: str) -> list[int]:
    if not all(seed.isdecimal() for seed in text.split(",")):
        raise ArgumentTypeError(f"expected whole numbers, such as 1 2 3, not {text!r}")
    return [int(seed) for seed in text.split(",")]
