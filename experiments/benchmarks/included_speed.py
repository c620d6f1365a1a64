"""Time the included models beside spaCy's small ones, and plot LAS against speed.

It needs spaCy's en_core_web_sm and zh_core_web_sm. Run it on an idle machine with two cores or
more. Each run is a new process, which reads its text once.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, chain
from pathlib import Path
from statistics import median
from typing import NamedTuple

import elit_bert
from common import files_of
from elit_bert.models.folder import INCLUDED_MODELS
from elit_bert.parallel.threads import describe_hardware
from elit_bert.reproduce.datasets import EWT, EWT_AND_PUD, GSD, Dataset
from elit_bert.storage.files import read_json
from elit_bert.tasks.segmenter.lexicon import raw_paragraphs
from speed.plot import Point, draw
from speed.sides import SPACY_RECORD, Report, Side, run_on_cores

# In sentences. GSD marks no paragraphs, and spaCy cannot batch a text that is only one.
_LONGEST_PARAGRAPH = 10


class Language(NamedTuple):
    """What a language's models are timed on, and against."""

    peer: str
    sentence: str
    corpus: Dataset  # Its files are read from the last to the first, so training data comes last.


LANGUAGES = {
    "english": Language("en_core_web_sm", "The old mill by the river opens early.", EWT_AND_PUD),
    "chinese": Language("zh_core_web_sm", "河邊的老磨坊很早就開門了。", GSD),
}


def language_of(model: str) -> Language:
    return LANGUAGES[model.partition("-")[0]]


def write_text(language: Language, words: int, path: Path) -> int:
    """Write the raw text of about so many words, and return how many the treebank counts in it."""
    sentences = list(chain.from_iterable(map(elit_bert.read, files_of(language.corpus)[::-1])))
    totals = [total for total in accumulate(map(len, sentences)) if total <= words]
    del sentences[len(totals) :]
    starts = range(0, len(sentences), _LONGEST_PARAGRAPH)
    parts = (raw_paragraphs(sentences[start : start + _LONGEST_PARAGRAPH]) for start in starts)
    path.write_text("\n\n".join(chain.from_iterable(parts)), encoding="utf-8")
    return totals[-1]


def compare_with_spacy(
    models: Sequence[str], arguments: argparse.Namespace, peak: Report, text: Path
) -> dict[str, float]:
    """Print a row for each model of one language and for its peer.

    Return the words a CPU second of each, with the faster of the peer's two.
    """
    peer, sentence, _ = language = language_of(models[0])
    words = write_text(language, arguments.words, text)
    sides = {name: Side("included", ["text", name, text, sentence]) for name in models}
    peers = {peer: "blis", f"{peer} on NumPy": "numpy"}
    sides |= {name: Side("spacy", ["text", peer, text, library]) for name, library in peers.items()}
    runs: dict[str, list[Report]] = {name: [] for name in sides}
    for repeat in range(arguments.repeats):
        for name, side in sides.items():
            if not (repeat and name.endswith("-large")):
                runs[name].append(side.run(1))
    seconds = {name: median(run["cpu_seconds"] for run in its) for name, its in runs.items()}
    for name, its in runs.items():
        ratios = [f"{seconds[each] / seconds[name]:.2f}" for each in peers]
        shares = ["", ""]
        if name not in peers:
            inside = median(run["network_seconds"] / run["cpu_seconds"] for run in its)
            at_peak = sum(count / peak[kind] for kind, count in its[0]["operations"].items())
            shares = [f"{1 - inside:.0%}", f"{at_peak / seconds[name]:.0%}"]
        model, space, remark = name.partition(" ")
        print_row([f"`{model}`{space}{remark}", f"{words / seconds[name]:,.0f}", *ratios, *shares])
    seconds[peer] = min(seconds[each] for each in peers)
    return {name: words / seconds[name] for name in (*models, peer)}


def time_command(model: str, arguments: argparse.Namespace, text: Path) -> None:
    """Print a row with the times of `elit-bert predict`, including its start and its writing."""
    language, output = language_of(model), text.with_suffix(".conllu")
    command = [sys.executable, "-m", "elit_bert", "predict", text, "--model", model]
    command += ["--device", "cpu", "--output", output, "--force"]
    text.write_text(language.sentence, encoding="utf-8")
    start = median(run_on_cores(command, 2).cpu_seconds for _ in range(arguments.repeats))
    cells = [f"{start:.1f}", "", "", ""]
    if model not in arguments.no_long_text:
        write_text(language, arguments.long_words, text)
        one, two = (run_on_cores(command, cores).seconds for cores in (1, 2))
        cells[1:] = f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}"
    print_row([f"`{model}`", *cells])


def plot(rates: Mapping[str, float], path: Path) -> None:
    """Score the English models on the gold words of EWT's test file, and draw them."""
    gold, points = list(elit_bert.read(files_of(EWT)[2])), []
    for name in (name for name in rates if name.startswith("english")):
        parsed = elit_bert.load([name], device="cpu").predict(sentence.forms for sentence in gold)
        las = elit_bert.evaluate(gold, parsed, scorer="ud")["las"]
        points.append(Point(name, True, rates[name], las))
        print(f"{name}: LAS {las:.2f} on EWT's test file", flush=True)
    # The released model has other labels than UD, so the score is of one that learned from EWT.
    peer = LANGUAGES["english"].peer
    title = f"spaCy (speed of {peer},\nLAS when trained on EWT)"
    draw([*points, Point(title, False, rates[peer], read_json(SPACY_RECORD)["las"])], path)


def print_row(cells: Iterable[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_heading(*titles: str) -> None:
    print()
    print_row(titles)
    print("|" + "---|" * len(titles))


def main() -> None:
    parser, names = argparse.ArgumentParser(description=__doc__), list(INCLUDED_MODELS)
    parser.add_argument("--models", nargs="+", choices=names, default=names)
    parser.add_argument("--words", type=int, default=21_000, help="for the comparison with spaCy")
    parser.add_argument("--long-words", type=int, default=100_000, help="for one and two cores")
    parser.add_argument(
        "--no-long-text", nargs="+", default=[], metavar="MODEL", help="to save time"
    )
    parser.add_argument("--repeats", type=int, default=3, help="a large model reads its text once")
    parser.add_argument("--plot", type=Path, metavar="FILE.png")
    arguments = parser.parse_args()
    if len(os.sched_getaffinity(0)) < 2:
        sys.exit("this needs two cores")
    peak, rates = Side("included", ["peak"]).run(1), dict[str, float]()
    print(
        f"{describe_hardware('cpu').partition(',')[0]}; billions of operations a second on a core:",
        f"{peak['float32'] / 1e9:.0f} in float32, {peak['int8'] / 1e9:.0f} in int8",
    )
    with tempfile.TemporaryDirectory() as scratch:
        text = Path(scratch, "text.txt")
        print_heading(
            *("Model", "Words a CPU second", "Times spaCy", "Times spaCy on NumPy"),
            *("Time outside the networks", "Share of the peak rate"),
        )
        for language in LANGUAGES:
            if models := [name for name in arguments.models if name.startswith(language)]:
                rates |= compare_with_spacy(models, arguments, peak, text)
        if arguments.plot and LANGUAGES["english"].peer in rates:
            plot(rates, arguments.plot)
        print_heading(
            *("Model", "One sentence, CPU seconds"),
            *(f"{arguments.long_words:,} words on one core, seconds", "On two cores", "Speed-up"),
        )
        for model in arguments.models:
            time_command(model, arguments, text)


if __name__ == "__main__":
    main()
