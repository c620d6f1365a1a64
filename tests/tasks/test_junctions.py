"""Multiword tokens that training never saw."""

import pytest

import elit_bert
from elit_bert.tasks.full_forms import unpacked
from elit_bert.tasks.segmenter.junctions import Junctions, collect_junctions

STEMS = ("donar", "portar", "posar", "mirar", "tornar", "deixar")
# In Tamil, a vowel sign is a vowel of its own once the words are apart.
TAMIL = ("அவர", "மரத்தில", "நாட்டில", "வீட்டில")
TOKENS = [
    *(f"{stem}-{clitic}={stem}+{clitic}" for stem in STEMS[:3] for clitic in ("se", "ne")),
    *(f"{stem}-me={stem}+me" for stem in STEMS[3:]),
    *(f"{stem}ándolo={stem}ando+lo" for stem in ("mir", "tom", "dej", "llam")),
    *(f"{stem}ும்={stem}்+உம்" for stem in TAMIL),
    *(*STEMS, "casa", "solo", "polo", "nord-est", "sud-est", "del=de+el", "del=de+el", "model"),
    *("au=à+le", "au=à+le", "won't=will+n't", "won't=will+n't"),
]


def treebank(tokens, file):
    """Return a sentence for each token, which is a word or `token=word+word`."""
    blocks = []
    for form, _, split in (token.partition("=") for token in tokens):
        words = split.split("+") if split else [form]
        rows = [(f"1-{len(words)}", form)] * bool(split) + list(enumerate(words, 1))
        lines = [f"{number}\t{word}" + "\t_" * 8 for number, word in rows]
        blocks.append("\n".join([f"# text = {form}", *lines]) + "\n\n")
    return list(elit_bert.read(file("".join(blocks)), format="conllu"))


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("cantar-se", "cantar se"),
        ("Cantar-se-ne", "Cantar se ne"),  # No training token has three words.
        ("cantándolo", "cantando lo"),
        ("காட்டிலும்", "காட்டில் உம்"),
        ("Del", "De el"),
        ("Au", "À le"),
        ("AU", "À LE"),
        ("won’t", "will n’t"),
        ("model", "model"),
        ("nord-est", "nord-est"),
        ("-se", "-se"),
        ("xyz", "xyz"),
    ],
)
def test_junctions_carry_over(form, words, file):
    split, odds = Junctions(collect_junctions(treebank(TOKENS, file))).best_split(form)
    assert (split if odds > 0 else [form]) == words.split()


def test_a_treebank_without_multiword_tokens_stores_nothing(file):
    assert collect_junctions(treebank(STEMS, file)) == []


def test_no_junction_spells_out_a_rare_word(file):
    (stored,) = collect_junctions(treebank([*TOKENS, "jk=jan+kowalczyk"], file))
    assert "czyk" not in str(unpacked(stored))


def test_a_segmenter_splits_by_its_junctions(train_small, file):
    corpus = treebank(TOKENS * 3, file)
    model = train_small("segmenter", {"training.steps": 40}, corpus, dev=corpus)
    found = elit_bert.load(model.folder)("cantándolo காட்டிலும் casa")
    assert [t.form for s in found for t in s] == ["cantando", "lo", "காட்டில்", "உம்", "casa"]
