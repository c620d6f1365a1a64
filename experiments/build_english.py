"""Train the two English models that the package ships, put them into it, and score them."""

import shutil
from pathlib import Path

import numpy as np

import elit_bert
from common import splits_of, start
from elit_bert.api import ENGLISH_MODELS
from elit_bert.models.description import DESCRIPTION_FILE, GRAPHS_FILE, WEIGHTS_FILE
from elit_bert.models.network_model import NetworkModel
from elit_bert.models.standalone import save_standalone
from elit_bert.reproduce.datasets import EWT_AND_PUD
from elit_bert.storage.arrays import load_arrays, save_arrays
from elit_bert.tasks.segmenter.examples import raw_paragraphs
from english_segmenter import train_segmenter

# Without BERT, the words and their spelling need more room. The graph and the tagging layer are
# left out for speed and size.
_JOINT = {
    "inputs.word_size": 100,
    "inputs.spelling_size": 32,
    "encoder.tagging_size": 0,
    "head.graph": False,
    "training.epochs": 16,
}
_SHOWN = ("words", "sentences", "upos", "xpos", "ufeats", "lemma", "uas", "las")


def ship(trained: Path, target: Path) -> None:
    """Half precision halves the size. The weights are read as float32 again."""
    arrays, notes = load_arrays(trained / WEIGHTS_FILE)
    halved = {name: array.astype(np.float16) for name, array in arrays.items()}
    save_arrays(target / WEIGHTS_FILE, halved, notes)
    for name in (GRAPHS_FILE, DESCRIPTION_FILE):
        shutil.copyfile(trained / name, target / name)


def main() -> None:
    parser = start(__doc__, may_spare_test=False)
    arguments = parser.parse_args()

    splits = splits_of(EWT_AND_PUD, needs_train=True)
    train, dev, out = splits.parts["train"], splits.parts["dev"], arguments.results / "ewt-no-bert"
    segmenter_folder, joint_folder = ENGLISH_MODELS
    segmenter = train_segmenter(train, dev, arguments.results)
    assert isinstance(segmenter, NetworkModel)
    shutil.rmtree(segmenter_folder)
    save_standalone(segmenter, segmenter_folder)
    elit_bert.train("joint", train, out, dev=dev, bert="none", settings=_JOINT)
    ship(out, joint_folder)
    english = elit_bert.load()
    for name, gold in splits.tests.items():
        for kind, given in (("words", [s.forms for s in gold]), ("raw text", raw_paragraphs(gold))):
            scores = elit_bert.evaluate(gold, english.predict(given))
            shown = (f"{key.upper()} {scores[key]:.2f}" for key in _SHOWN if key in scores)
            print(f"{name}, from {kind}:", *shown)


if __name__ == "__main__":
    main()
