"""Train the two English models that the package ships, put them into it, and score them."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

import elit_bert
from common import splits_of, start
from elit_bert.api import ENGLISH_MODELS
from elit_bert.models.description import DESCRIPTION_FILE, GRAPHS_FILE, WEIGHTS_FILE
from elit_bert.reproduce.datasets import EWT_AND_PUD
from elit_bert.storage.arrays import load_arrays, save_arrays
from elit_bert.tasks.segmenter.examples import raw_paragraphs

# Without BERT, the words and their spelling need more room. The graph and the tagging layer are
# left out for speed and size.
_JOINT = {
    "inputs.word_size": 100,
    "inputs.spelling_size": 32,
    "encoder.tagging_size": 0,
    "head.graph": False,
    "training.epochs": 16,
}
# Common in edited prose, and rare or absent in EWT.
_ABBREVIATIONS = """
Mr. Mrs. Ms. Messrs. Mme. Mlle. Dr. Prof. Rev. Fr. Hon. Sr. Jr. Esq. St. Mt. Ft.
Gov. Sen. Rep. Pres. Gen. Col. Lt. Maj. Capt. Sgt. Cpl. Pvt. Adm. Cmdr. Supt.
Inc. Ltd. Corp. Co. Bros. Dept. Univ. Assn. Ave. Blvd. Rd. Ph.D. M.Sc. B.Sc.
Jan. Feb. Mar.0 Apr. Aug. Sep. Sept. Oct. Nov. Dec. Calif. Conn. Fla. Mich. Minn. Tenn.
Fig. Figs. fig. figs. Eq. Eqs. eq. Ref. Refs. Sec. Ch. Vol. vol. vols. p. pp. eds.
No.0 no.0 Nos. Art.0
al. cf. Cf. e.g. E.g. i.e. I.e. viz. vs. v. etc. approx. ca. ibid. a.m. p.m.
"""
_SEGMENTER = {"head.abbreviations": " ".join(_ABBREVIATIONS.split())}
RUNS: dict[str, tuple[str, dict[str, Any]]] = {
    "segmenter": ("ewt-segmenter", _SEGMENTER),
    "joint": ("ewt-no-bert", _JOINT),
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
    for target in ENGLISH_MODELS:
        name, settings = RUNS[target.name]
        train, dev, out = splits.parts["train"], splits.parts["dev"], arguments.results / name
        elit_bert.train(target.name, train, out, dev=dev, bert="none", settings=settings)
        ship(out, target)
    english = elit_bert.load()
    for name, gold in splits.tests.items():
        for kind, given in (("words", [s.forms for s in gold]), ("raw text", raw_paragraphs(gold))):
            scores = elit_bert.evaluate(gold, english.predict(given))
            shown = (f"{key.upper()} {scores[key]:.2f}" for key in _SHOWN if key in scores)
            print(f"{name}, from {kind}:", *shown)


if __name__ == "__main__":
    main()
