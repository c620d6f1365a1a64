"""The included English segmenter, which learns from EWT and from generated paragraphs.

EWT's writers often leave out the full stop, and they seldom quote speech, cite a paper or make a
list. So paragraphs with such things are generated around sentences of edited prose.
"""

import random
from collections.abc import Iterator
from pathlib import Path

import elit_bert
from elit_bert import Model, Sentence
from elit_bert.inference.loading import load_model
from elit_bert.storage.privacy import as_hashes
from elit_bert.tasks.segmenter.junctions import JUNCTIONS
from english_layouts import Writer
from english_sentences import edited_sentences, everyday_sentences, lower_case_words, prose_texts
from english_text import wikipedia_sentences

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
_SETTINGS = {
    "head.abbreviations": " ".join(_ABBREVIATIONS.split()),
    "inputs.min_count": 3,
    "inputs.unknown_rate": 0.1,
    "training.epochs": 12,
    "training.eval_steps": 100_000,  # Keep the last weights: dev's score is mostly noise by then.
}
_WIKIPEDIA_SENTENCES = 30_000  # to draw from
_GENERATED_SHARE = 1.1  # words, for each word of EWT
_JOINED_SHARE = 0.3  # of EWT's paragraphs
# The share of these contractions that lose their apostrophe, as they often do on the web.
_MISTYPED_SHARES = {"it's": 0.5, "let's": 0.3, "that's": 0.1, "i've": 0.1, "haven't": 0.1}


def train_segmenter(train: list[Sentence], dev: list[Sentence], results: Path) -> Model:
    """Train on EWT's `train` and generated text, score on `dev`, and work in `results`."""
    corpus, out = list(_with_generated_paragraphs(train)), results / "english-segmenter"
    model = elit_bert.train("segmenter", corpus, out, dev=dev, settings=_SETTINGS)
    # A longer list of words joins more of those that a hyphen divides at the end of a line.
    words = lower_case_words([*prose_texts(), *wikipedia_sentences(rewritten=False)])
    labels = model.description.labels
    labels["lower case"] = as_hashes([*labels["lower case"], *words])
    del labels[JUNCTIONS]  # English has few clitics, and the rules for them are faster.
    model.save(finished := results / "english-segmenter-finished")
    return load_model(finished, model.runtime)


def _with_generated_paragraphs(train: list[Sentence]) -> Iterator[Sentence]:
    """Yield EWT with generated paragraphs between its documents.

    Some of its paragraphs are joined, which gives more sentences that end without a mark.
    """
    writer = Writer(edited_sentences(_WIKIPEDIA_SENTENCES), everyday_sentences(train), train)
    dice, owed = random.Random(0), 0.0
    for sentence in map(Sentence.copy, train):
        if sentence.comment("newdoc id"):
            while owed > 0:
                yield from (paragraph := writer.paragraph())
                owed -= sum(map(len, paragraph))
        elif dice.random() < _JOINED_SHARE:
            sentence.comments = [c for c in sentence.comments if not c.startswith("# newpar")]
        owed += _GENERATED_SHARE * len(sentence)
        yield _mistyped(sentence, dice)


def _mistyped(sentence: Sentence, dice: random.Random) -> Sentence:
    """Drop some apostrophes, in place, so that the segmenter learns to tell `its` from `it's`."""
    for place, row in enumerate(sentence.extra_rows):
        numbers, form, *cells = row.cells
        if dice.random() < _MISTYPED_SHARES.get(form.lower(), 0):
            sentence.extra_rows[place] = row._replace(
                cells=(numbers, form.replace("'", ""), *cells)
            )
            clitic = sentence[row.position + 1]
            clitic.form = clitic.form.replace("'", "")
    return sentence
