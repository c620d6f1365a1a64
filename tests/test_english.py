"""The included model on ordinary text."""

import unicodedata

import pytest

import elit_bert
from elit_bert.corpus.raw_text import plain


@pytest.fixture(scope="module")
def included():
    return elit_bert.load(device="cpu")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("She thanked Mrs. Okafor twice.", "She thanked Mrs. Okafor twice ."),
        (
            "They read Ursula K. Le Guin. It was late.",
            "They read Ursula K. Le Guin . | It was late .",
        ),
        ("Yes, ma'am, he said 'no'.", "Yes , ma'am , he said ' no ' ."),
        ("My iPhone runs JavaScript on LinkedIn.", "My iPhone runs JavaScript on LinkedIn ."),
        ("Lee et al. (2019) give it in Fig. 2.", "Lee et al. ( 2019 ) give it in Fig. 2 ."),
        ("Mail a.b+c@example.com, or see #help.", "Mail a.b+c@example.com , or see #help ."),
        ("It is at https://example.com/a?b=1.", "It is at https://example.com/a?b=1 ."),
        ("I couldn’t’ve known, and I donʼt.", "I could n’t ’ve known , and I do nʼt ."),
        ("“Wait!” she called. We stopped.", "“ Wait ! ” she called . | We stopped ."),
        ("“Where is it?” Olga wanted to know.", "“ Where is it ? ” Olga wanted to know ."),
        ("“Help!” Tom turned around.", "“ Help ! ” | Tom turned around ."),
        ("He spoke to Mrs. Long there.", "He spoke to Mrs. Long there ."),
        ("It ran in 1999\u20132003.", "It ran in 1999 \u2013 2003 ."),
        ("\ufeffCats purr. \u200b Dogs bark.", "Cats purr . | Dogs bark ."),
    ],
)
def test_words_and_sentences(text, expected, included):
    assert " | ".join(" ".join(sentence.forms) for sentence in included(text)) == expected


@pytest.mark.parametrize(
    ("text", "form", "lemmas"),
    [
        ("It cost $8,250 in all.", "8,250", {"8250", "8,250"}),
        ("He wore a red hat.", "wore", {"wear", "wore"}),
        ("I feel so #blessed", "#blessed", {"#blessed"}),
        ("She smoked a pipe.", "smoked", {"smoke"}),
        ("They reduced the price.", "reduced", {"reduce"}),
        ("I know they’re here.", "’re", {"be"}),
        ("We fed the ca\u00adts.", "ca\u00adts", {"cat"}),
    ],
)
def test_lemmas(text, form, lemmas, included):
    (sentence,) = included(text)
    assert sentence[sentence.forms.index(form)].lemma in lemmas


def test_typography_changes_no_analysis(included):
    def analysis(text):
        tokens = [token for sentence in included(text) for token in sentence]
        return [(plain(t.form), t.lemma, t.xpos, t.feats, t.head, t.deprel) for t in tokens]

    typed = unicodedata.normalize("NFD", "“We’ll meet at Zoë’s café,” he said. I’m ear\u200bly.")
    assert analysis(typed) == analysis("\"We'll meet at Zoë's café,\" he said. I'm early.")


def test_a_transcript_is_parsed_in_pieces(included):
    found = included("so we went down to the shop and then it was shut " * 120)
    assert sum(map(len, found)) == 1440 and max(map(len, found)) <= 300
