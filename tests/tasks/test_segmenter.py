import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import elit_bert
from elit_bert import InputError, Sentence, Token
from elit_bert.cli.main import main
from elit_bert.corpus.sentence import ExtraRow
from elit_bert.tasks.segmenter.atoms import find_atoms
from elit_bert.tasks.segmenter.splits import Split, find_split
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


def test_atoms():
    text = "iPhone's U.S.A 3.5km cafe\u0301 我们OK ไทย"
    expected = "i Phone ' s U . S . A 3 . 5 km cafe\u0301 我 们 OK ไ ท ย"
    assert [text[start:end] for start, end in find_atoms(text)] == expected.split()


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
    rule = Split.from_label(find_split(seen, words.split()).to_label())
    assert rule.apply(seen) == words.split()
    assert rule.apply(new) == (expected.split() or None)


def test_it_finds_sentences_words_spacing_and_multiword_tokens(segmenter):
    gold = [*elit_bert.read(TEST), *german("lacht")]
    found = list(segmenter.predict(" ".join(sentence.text for sentence in gold)))
    assert found[-1].tokens == gold[-1].tokens and found[-1].extra_rows == gold[-1].extra_rows
    scores = elit_bert.evaluate(gold, found)
    assert scores.get("words", 100) > 98 and scores.get("sentences", 100) > 90


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(
    st.text(st.sampled_from([*"ab A.1'我é\u0301\t\n\r\xa0\u2028\u200b#_😀", "\n"]), max_size=300)
)
def test_any_text_is_kept_whole_and_its_offsets_hold(segmenter, text):
    written = ""
    for sentence in segmenter.predict(text):
        spans = sentence.spans()
        for token in sentence.surface():
            assert text[slice(*spans[token.words[0]])] == token.form
            written += token.form
    assert written == "".join(text.split())


def test_plain_files_are_raw_only_with_a_segmenter(segmenter, train_small, file, tmp_path):
    parser, path = train_small("joint"), file("We saw the\ncat. The dog ran.\n\n\nYes\n")
    assert [len(s) for s in elit_bert.predict(path, parser)] == [3, 4, 1]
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


@pytest.mark.parametrize("text", ["a\tB\nc\tD\n", "and/or his/her\n", "(A (b c))\n", "# text\n"])
def test_text_that_looks_like_a_corpus_is_still_text(text, segmenter, file):
    found = elit_bert.predict(file(text), segmenter)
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
    assert [form for s in found for form in s.forms] == [form for s in corpus for form in s.forms]


def test_a_corpus_without_its_spacing_is_refused(train_small):
    with pytest.raises(InputError, match="neither `# text` lines nor SpaceAfter"):
        train_small("segmenter", corpus=[s.forms for s in elit_bert.read(TRAIN)])
