"""What `train segmenter` reaches with its defaults, on raw text made from each test file."""

from collections.abc import Sequence

import elit_bert
from common import minutes, splits_of, start
from elit_bert import Sentence
from elit_bert.inputs.bert.defaults import CHINESE_BERT
from elit_bert.reproduce.alberti.corpora import LANGUAGES
from elit_bert.reproduce.datasets import EWT, GSD, IN_DOMAIN

RUNS = {
    "ewt": (EWT, "none"),
    "german": (LANGUAGES["Ge"].stand_in, "none"),
    "gsd": (GSD, CHINESE_BERT),
}


def raw_text(sentences: Sequence[Sentence]) -> str:
    """The texts joined by spaces, with a blank line at `# newpar`; or else the forms alone."""
    if not any(comment.startswith("# text") for comment in sentences[0].comments):
        return "".join(form for sentence in sentences for form in sentence.forms)
    opens = (any(c.startswith("# newpar") for c in sentence.comments) for sentence in sentences)
    return "".join(
        ("\n\n" if new else " ") + s.text for s, new in zip(sentences, opens, strict=True)
    )


def main() -> None:
    parser = start(__doc__)
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    arguments = parser.parse_args()

    for name in arguments.runs:
        (dataset, bert), folder = RUNS[name], arguments.results / f"{name}-segmenter"
        splits = splits_of(dataset)
        train, dev = splits.parts["train"], splits.parts["dev"]
        model = elit_bert.train("segmenter", train, folder, dev=dev, bert=bert)
        gold = dev if arguments.dev_only else splits.parts[IN_DOMAIN]
        scores = elit_bert.evaluate(gold, model.predict(raw_text(gold)))
        shown = (f"{key} {scores.get(key, 100):.2f}" for key in ("tokens", "words", "sentences"))
        print(f"{name}, {minutes(folder):.1f} minutes:", *shown, splits.note, flush=True)


if __name__ == "__main__":
    main()
