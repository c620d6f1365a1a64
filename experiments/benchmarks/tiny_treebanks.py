"""What 150 training sentences give without a transformer: LAS, calibration and found errors.

`--only udpipe` needs the package ufal.udpipe.
"""

import random
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

import elit_bert
from common import SMALL_TREEBANKS, splits_of, start
from elit_bert import Sentence
from elit_bert.corpus.contents import tree_fault
from elit_bert.data.check import line_of_word

SEED, SIZES = 7, {"train": 150, "dev": 190, "test": 200}
TAGS, TREE = ["lemma", "upos", "xpos", "feats"], ["head", "deprel", "edges"]
INPUTS = {"words": [*TAGS, *TREE], "given": TREE}  # the columns that each one lacks
SHORTER = {"training.epochs": 35}  # for each of review's five models: half the default
PLANTED = 10 * ["deprel"] + 5 * ["upos"] + 5 * ["head"]


def show_scores(title: str, gold: Sequence[Sentence], found: Sequence[Sentence]) -> None:
    scores = elit_bert.evaluate(gold, found)
    print(title, *(f"{name} {scores[name]:.2f}" for name in ("upos", "las") if name in scores))


def run_ours(train: list[Sentence], test: list[Sentence], folder: Path) -> None:
    model = elit_bert.train("joint", train, folder / "joint", bert="none")
    calibration = model.description.calibration
    for name, lacking in INPUTS.items():
        inputs = [sentence.copy().clear(lacking) for sentence in test]
        for model.description.calibration, title in (({}, "raw"), (calibration, "calibrated")):
            found = model(inputs, keep_existing=True, probabilities=True)
            errors = {c: calibration_error(test, found, c) for c in calibration if c in lacking}
            print(f"  {title}:", *(f"{column} {error:.1f}" for column, error in errors.items()))
        show_scores(f"ours, {name}:", test, found)
    by_line = {sentence.line: sentence for sentence in test}
    ranked = elit_bert.review_sentences(test, model)
    for title, some in (("50 least sure", ranked[:50]), ("50 surest", ranked[-50:])):
        found = [each.sentence for each in some]
        expected = 100 * sum(e.probability * len(e.sentence) for e in some) / sum(map(len, found))
        show_scores(f"{title} (expected {expected:.1f}):", [by_line[e.line] for e in some], found)


def calibration_error(gold: Sequence[Sentence], found: Sequence[Sentence], column: str) -> float:
    """Return the mean gap between probability and accuracy over ten equal bins, in points."""
    bins: list[list[float]] = [[] for _ in range(10)]
    for pair in zip(gold, found, strict=True):
        for right, token in zip(*pair, strict=True):
            probability = (token.probabilities or {})[column]
            is_right = getattr(right, column) == getattr(token, column)
            if column != "deprel" or token.head == right.head:  # A label presumes its head.
                bins[min(9, int(10 * probability))].append(probability - is_right)
    return 100 * sum(abs(sum(gaps)) for gaps in bins) / sum(map(len, bins))


def run_udpipe(train: list[Sentence], test: list[Sentence], folder: Path) -> None:
    """Train UDPipe 1's tagger and parser with its defaults, on all the training sentences."""
    from ufal import udpipe

    path, inputs, output = (folder / name for name in ("udpipe", "in.conllu", "udpipe.conllu"))
    if not path.exists():
        elit_bert.write(train, inputs)
        reader, sentences = udpipe.InputFormat.newConlluInputFormat(), udpipe.Sentences()
        reader.setText(inputs.read_text("utf-8"))
        while reader.nextSentence(sentence := udpipe.Sentence()):
            sentences.append(sentence)
        options = ("none", "", "", udpipe.ProcessingError())  # tokenizer, tagger and parser
        trained = udpipe.Trainer.train(
            "morphodita_parsito", sentences, udpipe.Sentences(), *options
        )
        path.write_bytes(trained)
    model = udpipe.Model.load(str(path))
    for name, lacking in INPUTS.items():
        elit_bert.write([sentence.copy().clear(lacking) for sentence in test], inputs)
        pipeline = udpipe.Pipeline(model, "conllu", "" if name == "words" else "none", "", "conllu")
        output.write_text(pipeline.process(inputs.read_text("utf-8")), "utf-8")
        show_scores(f"UDPipe 1, {name}:", test, list(elit_bert.read(output)))


def plant_errors(sentences: list[Sentence], draw: random.Random) -> list[tuple[int, int, str]]:
    """Give twenty cells another word's value, and return their sentences, words and columns."""
    places = [(n, word) for n, sentence in enumerate(sentences) for word in range(len(sentence))]
    planted: list[tuple[int, int, str]] = []
    while len(planted) < len(PLANTED):
        (number, word), (other, its_word) = draw.sample(places, 2)
        column, token = PLANTED[len(planted)], sentences[number][word]
        old, new = getattr(token, column), getattr(sentences[other][its_word], column)
        if column == "head":
            new = draw.randint(1, len(sentences[number]))
        setattr(token, column, new)
        is_new = new != old and all(place[:2] != (number, word) for place in planted)
        if is_new and "root" not in (old, new) and not tree_fault(sentences[number]):
            planted.append((number, word, column))
        else:
            setattr(token, column, old)
    return planted


def run_review(train: list[Sentence], test: list[Sentence], folder: Path) -> None:
    damaged, path = [sentence.copy() for sentence in train], folder / "planted.conllu"
    planted = plant_errors(damaged, random.Random(SEED))
    elit_bert.write(damaged, path)
    written = list(elit_bert.read(path))
    wrong = {(line_of_word(written[number], word), column) for number, word, column in planted}
    cells = elit_bert.review_cells(path, out=folder / "review", bert="none", settings=SHORTER)
    ranks = [rank for rank, cell in enumerate(cells, 1) if (cell.line, cell.column) in wrong]
    print(f"planted errors among the first 60: {sum(rank <= 60 for rank in ranks)}; ranks", *ranks)
    print(f"mean probability of the first 60: {mean(c.probability for c in cells[:60]):.2f}")


def main() -> None:
    runs = {"ours": run_ours, "udpipe": run_udpipe, "review": run_review}
    parser = start(__doc__)
    parser.add_argument("--runs", nargs="+", choices=SMALL_TREEBANKS, default=["af-afribooms"])
    parser.add_argument("--only", nargs="+", choices=runs, default=["ours", "review"])
    arguments = parser.parse_args()
    for name in arguments.runs:
        parts = splits_of(SMALL_TREEBANKS[name]).parts
        train, test = (
            random.Random(SEED).sample(parts[part], min(SIZES[part], len(parts[part])))
            for part in ("train", "dev" if arguments.dev_only else "test")
        )
        (folder := arguments.results / f"{name}-tiny").mkdir(parents=True, exist_ok=True)
        print(name)
        for run in arguments.only:
            runs[run](train, test, folder)


if __name__ == "__main__":
    main()
