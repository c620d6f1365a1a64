"""The gold data of the included Chinese models: UD Chinese GSD with entities, in both scripts.

GSD is Wikipedia's prose. It has hardly any questions, half-width punctuation or spaces, so some of
its training sentences are retyped as other writers would type them.
"""

import random
from dataclasses import replace
from functools import cache
from itertools import pairwise

import elit_bert
from building import data_path, read_entities
from elit_bert import Sentence, Token
from elit_bert.corpus.words import BLANK, NO_SPACE

SCRIPTS = {"traditional": "gsd", "simplified": "gsdsimp"}
# The scripts alternate in runs of so many sentences. A sentence then seldom shares a window of the
# segmenter with its twin, but nearly always a fold of the segmenter's jackknife.
_RUN = 20

_HALF_WIDTH = dict(zip("，。；：！？（）", ",.;:!?()", strict=True))
_FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
_OTHER_ENDS = ("！", "！", "！", "？", "？", "？", "……", "！！", "？！")
_QUOTES = ("“”", "“”", "「」")


@cache
def gold(split: str, script: str) -> list[Sentence]:
    """Return a split of GSD in one of the `SCRIPTS`, with the entities of Universal NER."""
    name = SCRIPTS[script]
    entities = read_entities(f"uner-zh-{name}/zh_{name}-ud-{split}.iob2")
    if (split, script) == ("train", "simplified"):
        pairs = zip(gold(split, "traditional"), entities, strict=True)
        trees = [_respelled(tree, words.forms) for tree, words in pairs]
    else:
        trees = list(elit_bert.read(data_path(f"ud-zh-{name}/zh_{name}-ud-{split}.conllu")))
    return [
        tree.with_span_labels("ner", labelled.span_labels("ner"))
        for tree, labelled in zip(trees, entities, strict=True)
    ]


def pud() -> list[Sentence]:
    """Return UD Chinese PUD, a test file of other genres."""
    return list(elit_bert.read(data_path("ud-zh-pud/zh_pud-ud-test.conllu")))


@cache
def training_sentences() -> list[Sentence]:
    """Return each training sentence in both scripts, some of them retyped."""
    scripts, dice = [gold("train", script) for script in SCRIPTS], random.Random(0)
    return [
        _retyped(sentence, dice)
        for start in range(0, len(scripts[0]), _RUN)
        for sentences in scripts
        for sentence in sentences[start : start + _RUN]
    ]


def dev_sentences() -> list[Sentence]:
    """Return each dev sentence once: half of them in each script."""
    traditional, simplified = (gold("dev", script) for script in SCRIPTS)
    return traditional[::2] + simplified[1::2]


def _respelled(tree: Sentence, forms: list[str]) -> Sentence:
    """Give a tree the words of the other script, and convert its lemmas character by character."""
    tokens = []
    for token, form in zip(tree, forms, strict=True):
        characters = str.maketrans(dict(zip(token.form, form, strict=False)))
        tokens.append(replace(token, form=form, lemma=token.lemma.translate(characters)))
    return replace(tree, tokens=tokens, comments=[])


def _retyped(sentence: Sentence, dice: random.Random) -> Sentence:
    """Return a copy of a sentence, now and then with other punctuation or spacing."""
    sentence = replace(sentence.copy(), comments=[])
    last = sentence[-1]
    if last.form == "。" and dice.random() < 0.1:
        last.form = last.lemma = dice.choice(_OTHER_ENDS)
    if last.xpos == "." and sentence[-2].xpos == "''" and dice.random() < 0.5:
        _end_inside_the_quotation(sentence)
    elif all(token.xpos != "''" for token in sentence) and dice.random() < 0.04:
        _quote(sentence, dice.choice(_QUOTES))
    if dice.random() < 0.08:
        _use_half_width_marks(sentence, is_spaced=dice.random() < 0.4)
    if (draw := dice.random()) < 0.1:
        _space_latin_words_and_numbers(sentence)
    elif draw < 0.14:
        for token in sentence:
            token.form, token.lemma = (t.translate(_FULL_WIDTH) for t in (token.form, token.lemma))
    return sentence


def _end_inside_the_quotation(sentence: Sentence) -> None:
    """Turn `」。` into `。」`."""
    if all((token.head or 0) < len(sentence) - 1 for token in sentence):
        sentence.tokens[-2:] = sentence[-1], sentence[-2]


def _quote(sentence: Sentence, marks: str) -> None:
    """Put a whole sentence between quotation marks."""
    for token in sentence:
        token.head = token.head and token.head + 1
    root = 2 + [token.head for token in sentence].index(0)
    opening, closing = (
        Token(mark, mark, "PUNCT", xpos, head=root, deprel="punct", misc=NO_SPACE)
        for mark, xpos in zip(marks, ("``", "''"), strict=True)
    )
    opening.ner = closing.ner = "O"
    sentence.tokens = [opening, *sentence, closing]


def _use_half_width_marks(sentence: Sentence, is_spaced: bool) -> None:
    for token in sentence:
        if token.upos == "PUNCT" and set(token.form) <= set(_HALF_WIDTH):
            token.form = token.lemma = "".join(map(_HALF_WIDTH.__getitem__, token.form))
            if is_spaced and token.form not in "()":
                token.misc = BLANK


def _space_latin_words_and_numbers(sentence: Sentence) -> None:
    for left, right in pairwise(sentence):
        sides = left.form[-1] + right.form[0]
        if sides.isalnum() and sides[0].isascii() != sides[1].isascii():
            left.misc = BLANK
