import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import elit_bert
from elit_bert import InputError, Sentence, Token
from elit_bert.cli.main import main
from elit_bert.config import Config
from elit_bert.corpus.raw_text import INVISIBLE, plain
from elit_bert.corpus.words import ExtraRow
from elit_bert.models.folder import read_result
from elit_bert.storage.privacy import as_hashes
from elit_bert.tasks.segmenter.atoms import as_read, clean, cut_out, find_atoms
from elit_bert.tasks.segmenter.boundaries import Boundaries
from elit_bert.tasks.segmenter.hints import FINAL_PERIOD_APART, INITIAL, SegmenterLexicon
from elit_bert.tasks.segmenter.lexicon import raw_paragraphs
from elit_bert.tasks.segmenter.splits import MultiwordSplitter, TokenSplit, find_split
from elit_bert.tasks.segmenter.task import SegmenterTask
from tests.support import SAMPLE, SMALL, TEST, TRAIN, assert_valid_ud

LEARNING = SMALL | {"training.steps": 120, "training.learning_rate": 0.02, "inputs.min_count": 1}


def german(*verbs):
    """`Er VERB im Haus.`, where `im` is `in dem`."""
    for verb in verbs:
        words = [*map(Token, ("Er", verb, "in", "dem")), Token("Haus", misc="SpaceAfter=No")]
        yield Sentence([*words, Token(".")], [], [ExtraRow(2, ("3-4", "im", *"_" * 8))])


@pytest.fixture(scope="module")
def segmenter(tmp_path_factory):
    corpus = [*elit_bert.read(TRAIN), *german("wohnt", "singt", "liest", "kocht", "isst")]
    folder = tmp_path_factory.mktemp("segmenter")
    return elit_bert.train("segmenter", corpus, folder, dev=corpus, settings=LEARNING)


def atoms_of(text):
    atoms = find_atoms(text)
    return cut_out(text, atoms.starts, atoms.ends)


def test_atoms():
    text = "iPhone's U.S.A 3.5km cafe\u0301 我们OK ไทย"
    expected = "i Phone ' s U . S . A 3 . 5 km cafe\u0301 我 们 OK ไ ท ย"
    assert atoms_of(text) == expected.split()


@pytest.mark.parametrize(
    "whole",
    [
        *(
            "👍🏿",
            "👨\u200d👩\u200d👧",
            "🇭🇺",
            "1\ufe0f\u20e3",
            "\u1112\u1161\u11ab",
            "น้ำ",
            "co\u00adop",
        ),
        *("a.b+c@mail.example.co.uk", "https://example.org/a_(b)?c=1&d=%20#e", "www.example.org/"),
        *("#Élection2026", "@some_one", "HTTP://EXAMPLE.ORG/a\u200bb"),
    ],
)
def test_clusters_and_addresses_are_one_atom(whole):
    text = f"({whole}), 见{whole}。"
    atoms = atoms_of(text)
    assert atoms == ["(", whole, ")", ",", "见", whole, "。"]


def corrected(text, lexicon, going_on=lambda form: -1, stops=".!"):
    """Correct a network that ends a sentence at each of `stops`, and by default cuts everywhere."""
    atoms, forms = find_atoms(text), as_read(atoms_of(text))
    odds = np.array([(going_on(form), 2 if form in stops else -1) for form in forms]).T
    boundaries = Boundaries(text, atoms, forms, atoms.ends == len(text), *odds)
    boundaries.correct(lexicon)
    lasts = boundaries.token_ends(allow_spaces=False)
    tokens = cut_out(text, atoms.starts[np.append(0, lasts[:-1] + 1)], atoms.ends[lasts])
    return " | ".join(" ".join(tokens[n] for n in s) for s in boundaries.sentences(lasts, 1000))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ask Mrs. Lee.", "Ask Mrs. Lee ."),
        ("Ask John F. Lee, Ph.D., now.", "Ask John F. Lee , Ph.D. , now ."),
        ("See Fig. 3.", "See Fig. 3 ."),
        ("Take plan B. The end.", "Take plan B . | The end ."),
        ("So do I. Lee too.", "So do I . | Lee too ."),
        ("No. Lee is No. 1.", "No . | Lee is No. 1 ."),
        ('"Go!" he said. "Go!" I ran.', '" Go ! " he said . | " Go ! " | I ran .'),
        ("Go. ! Then rest.", "Go . | ! Then rest ."),
        ("Ask Ann I. Lee.", "Ask Ann I. Lee ."),
        ('("Go.") I ran. "No."', '( " Go . " ) | I ran . | " No . "'),
    ],
)
def test_abbreviations_and_closing_marks_overrule_the_network(text, expected):
    known = {"abbreviations": ["Mrs", "Ph.D", INITIAL], "openers": ["The", "I"]}
    assert corrected(text, SegmenterLexicon(known, ["Fig.", "No.0"])) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It fell.[3][a] It rose.\u00b2 Go.", "It fell . [ 3 ] [ a ] | It rose . \u00b2 | Go ."),
        ("iv. Go. 2.) Rest. 1990. So.", "iv . Go . | 2 . ) Rest . | 1990 . | So ."),
        ("Eat figs etc. Lee did.", "Eat figs etc . | Lee did ."),
        ("Ask Mr. Lee.", "Ask Mr. Lee ."),
        ("好。”他笑。“走。”", "好 。 ” | 他 笑 。 | “ 走 。 ”"),
    ],
)
def test_notes_list_marks_and_quotes_stay_with_their_sentence(text, expected):
    known = {"abbreviations": ["etc", "Mr"], "closing abbreviations": ["etc"]}
    lexicon = SegmenterLexicon(known | {"conventions": [FINAL_PERIOD_APART]})
    assert corrected(text, lexicon, lambda form: 1 if form == "etc" else -1, ".。") == expected


@pytest.mark.parametrize(
    ("stops", "expected"),
    [
        ("", "他说：“好。”|“走。”她说：「好！」|我笑"),
        ("", "他说：“她说‘好。’”|我笑"),
        ("", "他说：“好。”，我笑"),
        ("。", '他说:"好。"|我笑。|"走。"|她笑'),
        ("？", "真的吗？！|太好了"),
    ],
)
def test_chinese_sentences_end_after_their_closing_marks(stops, expected):
    lexicon = SegmenterLexicon({"conventions": []})
    assert corrected(expected.replace("|", ""), lexicon, stops=stops).replace(" ", "") == expected


@pytest.mark.parametrize(
    ("conventions", "expected"), [(["-"], "on - site e-mail"), ([], "on -site e-mail")]
)
def test_a_hyphen_joins_both_sides_or_none_if_the_treebank_does(conventions, expected):
    odds = {"on": -3, "-": 1, "e": 3}
    lexicon = SegmenterLexicon({"conventions": conventions})
    assert corrected("on-site e-mail", lexicon, lambda form: odds.get(form, -1)) == expected


def test_a_symbol_that_training_never_joined_is_a_token():
    lexicon = SegmenterLexicon({"pairs within": ["x\t-"]})
    assert corrected("e-mail\u20142020", lexicon, lambda form: 1) == "e-mail \u2014 2020"


def test_hints_are_those_of_each_atom_looked_up_alone():
    known = {"pairs within": ["e\t-", "dr\t."], "pairs across": [". the", "the 00"]}
    known |= {"abbreviations": ["Dr"], "openers": ["The"], "lower case": ["mail"]}
    forms = atoms_of(text := "Dr. The 25 e-Mail. The")
    hints = SegmenterLexicon(known).hints(forms, find_atoms(text).is_spaced.tolist(), lasts=[7])
    assert [each.split("|")[:2] for each in hints] == [
        *(["within", "other"], ["across", "abbreviates"], ["across", "opener"], ["new", "other"]),
        *(["within", "other"], ["new", "other"], ["new", "common"], ["new", "period"]),
        ["new", "opener"],
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("an exam-\n  ple", "an example"),
        ("a dif- \r\n\ufb01cult one", "a dif\ufb01cult one"),
        ("any\u00ad\nthing", "anything"),
        ("well-\nknown", "well-known"),
        ("pre-\nand post-war", "pre- and post-war"),
        ("exam -\nple", "exam - ple"),
        ("在\n2020\n年", "在2020年"),
    ],
)
def test_a_wrapped_word_is_joined_if_the_lexicon_knows_it(text, expected):
    cleaned = clean(text, {"example", "difficult"}.__contains__)
    assert cleaned.text == expected
    assert len(expected) + sum(size for _, size in cleaned.gaps) == len(text)


def test_a_joined_word_has_the_offsets_of_both_parts(segmenter):
    (found,) = segmenter.predict(text := "Er isst im Ha-\nus.")
    assert found.forms[-2] == "Haus" and text[slice(*found.spans()[-2])] == "Ha-\nus"


def test_a_term_of_the_dictionary_is_one_word(segmenter):
    (found,) = segmenter.predict("Er isst im Haus. We ran.", dictionary=["im", "Haus. We"])
    assert found.forms == ["Er", "isst", "im", "Haus. We", "ran", "."]


def test_a_paragraph_is_segmented_alike_alone_and_among_others(segmenter):
    texts = ["The dog ran. " * 90, "Dr.", "\u200b.", '" We saw-', "it (the cat"]
    together = [s.tokens for s in segmenter.predict(texts)]
    assert together == [s.tokens for text in texts for s in segmenter.predict(text)]


def test_a_treebank_shows_its_abbreviations():
    def sentence(text):
        *words, last = text.split()
        return Sentence([*map(Token, words), Token(last, misc="SpaceAfter=No"), Token(".")])

    corpus = list(map(sentence, ["Ask Dr. J. Lee", "He sat", "He sat", "He sat", "On sat. he sat"]))
    labels = SegmenterTask().collect_labels(Config(), corpus)
    assert labels["abbreviations"] == as_hashes([INITIAL, "Dr"]) and labels["openers"] == ["He"]


def test_a_title_ends_no_sentence_even_before_a_name_that_often_opens_one():
    def sentence(text):
        *words, last = text.split()
        return Sentence([*map(Token, words), Token(last, misc="SpaceAfter=No"), Token(".")])

    texts = ["Ask Mrs. Lee", "Long ago he sat", "See Acme Inc. now"] * 10 + ["See Acme Inc"] * 2
    labels = SegmenterTask().collect_labels(Config(), list(map(sentence, texts)))
    assert labels["titles"] == as_hashes(["Mrs"])
    known = {"abbreviations": ["Mrs", "Inc"], "openers": ["Long"], "titles": labels["titles"]}
    found = corrected("Ask Mrs. Long at Acme Inc. Long ago", SegmenterLexicon(known))
    assert found == "Ask Mrs. Long at Acme Inc . | Long ago"


def test_one_clitic_may_follow_another():
    rules = [
        find_split(*each).to_label() for each in [("I've", ["I", "'ve"]), ("don't", ["do", "n't"])]
    ]
    assert MultiwordSplitter(rules).words("mustn’t’ve", rules[0]) == ["must", "n’t", "’ve"]


@pytest.mark.parametrize(
    ("seen", "words", "new", "expected"),
    [
        ("don't", "do n't", "WOULDN’T", "WOULD N’T"),
        ("im", "in dem", "Im", "In dem"),
        ("au", "à le", "Au", "À le"),
        ("del", "de el", "del", "de el"),
        ("הבית", "ה בית", "הספר", "ה ספר"),
        ("Anna's", "Anna 's", "its", ""),
        ("Anna's", "Anna 's", "'s", ""),
    ],
)
def test_a_split_carries_over_to_tokens_that_it_fits(seen, words, new, expected):
    rule = TokenSplit.from_label(find_split(seen, words.split()).to_label())
    assert rule.apply(seen) == words.split()
    assert rule.apply(new) == (expected.split() or None)


def test_it_finds_sentences_words_spacing_and_multiword_tokens(segmenter):
    gold = [*elit_bert.read(TEST), *german("lacht")]
    found = list(segmenter.predict(" ".join(sentence.text for sentence in gold)))
    assert found[-1].tokens == gold[-1].tokens and found[-1].extra_rows == gold[-1].extra_rows
    scores = elit_bert.evaluate(gold, found)
    assert scores["words"] > 98 and scores["sentences"] > 90


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(
    st.text(
        st.sampled_from([*"ab A.1'’我é\u0301\t\n\r\xa0\u2028\u200b\ufeff#@_😀", "\n"]), max_size=300
    )
)
def test_any_text_is_kept_whole_and_its_offsets_hold(segmenter, text):
    written = ""
    for sentence in segmenter.predict(text):
        spans = sentence.spans()
        for token in sentence.surface():
            # Only a line wrap between two characters like 我 can lie within a word.
            assert "".join(text[slice(*spans[token.words[0]])].split()) == token.form
            written += token.form
    assert INVISIBLE.sub("", written) == INVISIBLE.sub("", "".join(text.split()))


def test_the_way_of_typing_changes_no_boundary(segmenter):
    typed = "\ufeffWe didn’t see the cafe\u0301\u200b. \u200b The d\u00adog said “no”.\u2060"
    usual = 'We didn\'t see the café. The dog said "no".'
    found, expected = (list(segmenter.predict(text)) for text in (typed, usual))
    assert [list(map(plain, s.forms)) for s in found] == [s.forms for s in expected]
    assert found[0].forms[0] == "We" and "d\u00adog" in found[-1].forms


@pytest.mark.parametrize(("max_words", "longest"), [(1000, 80), (30, 15)])
def test_text_without_punctuation_is_broken(max_words, longest, segmenter, monkeypatch):
    decode = segmenter.heads[1].decode

    def never_an_end(scores, windows):
        scores = np.zeros_like(scores)
        for row, window in enumerate(windows):
            scores[: len(window), row, 0] = [1 if atom.form == "ran" else 9 for atom in window]
        decode(scores, windows)

    monkeypatch.setattr(segmenter.heads[1], "decode", never_an_end)
    found = list(segmenter.predict("the dog saw the cat and ran " * 300, max_words=max_words))
    assert sum(map(len, found)) == 2100 and max(map(len, found)) <= longest
    assert {sentence.forms[-1] for sentence in found} == {"ran"}


def test_an_overlong_word_is_refused_and_not_cut(segmenter, file):
    with pytest.raises(InputError, match=r"line 3: .* is over 2,000 characters"):
        list(elit_bert.predict(file(f"We ran.\n\nSee {'a' * 3000} now.\n"), segmenter))


def test_the_dev_score_is_that_of_prediction(train_small, tmp_path):
    gold = list(elit_bert.read(TEST))
    model = train_small("segmenter", LEARNING | {"training.steps": 6}, dev=gold)
    scores = elit_bert.evaluate(gold, model.predict(raw_paragraphs(gold)))
    best = read_result(tmp_path / "model")["best"]
    assert best < 100 and best == pytest.approx((scores["words"] + scores["sentences"]) / 2)


def test_sentence_ends_and_line_wraps_without_spaces(train_small):
    def sentence(*forms):
        return Sentence(
            [*(Token(f, misc="SpaceAfter=No") for f in forms), Token("。")], ["# newdoc"]
        )

    people, things = ["先生", "学生", "姉"], ["新聞", "魚", "野菜"]
    corpus = [sentence(who, "が", what, "を", "買う") for who in people for what in things] * 3
    model = train_small("segmenter", LEARNING, corpus, dev=corpus)
    text = "\n先\r\n生が魚を買う。姉が\n新聞を買う。\n学生が野菜を買う。"
    found = list(model.predict(text))
    assert [s.forms for s in found] == [corpus[n].forms for n in (1, 6, 5)]
    assert [(s.text[:3], s.line) for s in found] == [("先生が", 2), ("姉が新", 3), ("学生が", 5)]
    written = [text[start:end] for s in found for start, end in s.spans()]
    assert written == ["先\r\n生", *[form for s in found for form in s.forms][1:]]


def test_plain_files_are_raw_only_with_a_segmenter(segmenter, train_small, file, tmp_path):
    parser, path = train_small("joint"), file("We saw the\ncat. The dog ran.\n\n\nYes\n")
    with pytest.raises(InputError, match="looks like raw text"):
        list(elit_bert.predict(path, parser))
    assert [len(s) for s in elit_bert.predict(path, parser, format="tokenized")] == [3, 4, 1]
    raw = list(elit_bert.predict(path, [segmenter, parser]))
    assert [(s.text, s.line) for s in raw] == [
        ("We saw the cat.", 1),
        ("The dog ran.", 2),
        ("Yes", 5),
    ]
    assert_valid_ud(raw, tmp_path / "out.conllu")
    assert len(next(elit_bert.predict(path, [segmenter, parser], format="tokenized"))) == 3
    assert list(elit_bert.predict(TEST, [segmenter, parser])) == list(
        elit_bert.predict(TEST, parser)
    )


def test_a_segmentation_without_mistakes_is_scored_unless_it_was_copied(segmenter):
    gold = list(elit_bert.read(TEST))[:1]
    scores = elit_bert.evaluate(gold, list(segmenter.predict(gold[0].text)))
    assert scores == {"tokens": 100, "words": 100, "sentences": 100}
    with pytest.raises(InputError, match="nothing to score"):
        elit_bert.evaluate(gold, list(segmenter.predict(gold)))


@pytest.mark.parametrize("text", ["a\tb\nc\td\n", "and/or his/her\n"])
def test_text_that_may_be_a_corpus_needs_its_format_named(text, segmenter, file):
    with pytest.raises(InputError, match=r"could be plain text.*--format raw"):
        list(elit_bert.predict(file(text), segmenter))


@pytest.mark.parametrize(
    ("text", "format"),
    [
        *((text, "raw") for text in ("a\tb\nc\td\n", "and/or his/her\n")),
        ("(A (b c))\n", None),
        ("# text\n", None),
    ],
)
def test_raw_text_that_looks_like_a_corpus_is_kept_whole(text, format, segmenter, file):
    found = elit_bert.predict(file(text), segmenter, format=format)
    assert "".join(form for sentence in found for form in sentence.forms) == "".join(text.split())


def test_json_lines_point_into_the_file(segmenter, train_small, file, tmp_path):
    train_small("joint")
    path, out = file("\n  The café\t\t\r\nopens.\r\n\r\nEr isst im Haus."), tmp_path / "out.jsonl"
    models = ["--model", str(segmenter.folder), "--model", str(tmp_path / "model")]
    assert main(["predict", str(path), *models, "--probabilities", "-o", str(out)]) == 0
    words = [w for line in out.read_text().splitlines() for w in json.loads(line)["words"]]
    spelled = [path.read_text()[word["start"] : word["end"]] for word in words]
    assert spelled == ["The", "café", "opens", ".", "Er", "isst", "im", "im", "Haus", "."]
    assert all(0 < word["probabilities"][key] <= 1 for word in words for key in ("upos", "head"))


def test_chinese_is_learned_from_words_that_are_run_together(train_small, bert):
    corpus = [Sentence.from_forms(s.forms) for s in elit_bert.read(SAMPLE / "zh-train.conllu")]
    model = train_small("segmenter", LEARNING, corpus, dev=corpus, bert=bert)
    found = model.predict("".join(form for sentence in corpus for form in sentence.forms))
    assert elit_bert.evaluate(corpus, found).get("words", 100) > 95


def test_a_corpus_without_its_spacing_is_refused(train_small):
    with pytest.raises(InputError, match="neither `# text` lines nor SpaceAfter"):
        train_small("segmenter", corpus=[s.forms for s in elit_bert.read(TRAIN)])
