import gzip

import pytest

import elit_bert
from elit_bert import InputError
from elit_bert.cli.main import main
from elit_bert.corpus.limits import MAX_WORD_LENGTH, UNPARSED
from elit_bert.corpus.lines import MAX_LINE_LENGTH, MAX_ROWS
from tests.support import TEST, TRAIN

TOO_LONG = {
    "words": ("word " * 1001, 'line 2: sentence "word word .*1,001 words'),
    "word": ("a " + "x" * (MAX_WORD_LENGTH + 1), "line 2: sentence .*word 2 is over 2,000"),
    "line": ("x" * (MAX_LINE_LENGTH + 1), 'line 2: "xxx.* is over 1,000,000 characters'),
}


@pytest.fixture
def model(train_small):
    return train_small("tree")


@pytest.mark.parametrize("kind", TOO_LONG)
def test_an_overlong_sentence_is_refused_or_passed_through(kind, model, file, caplog):
    line, message = TOO_LONG[kind]
    path = file(f"The dog ran .\n{line}\nIt stopped here .\n")
    with pytest.raises(InputError, match=message) as refusal:
        list(elit_bert.predict(path, model))
    assert len(str(refusal.value)) < 400
    first, passed, last = elit_bert.predict(path, [model, model], on_error="pass")
    assert all(token.has("head") for token in (*first, *last)) and not last.comments
    assert passed.forms == line.split() and not any(token.has("head") for token in passed)
    assert [comment.startswith(UNPARSED) for comment in passed.comments] == [True]
    assert caplog.text.count("is left unparsed") == 1 and "left unparsed: 1" in caplog.text


def test_passing_leaves_no_gold_value_and_a_higher_limit_clears_the_mark(model, tmp_path, capsys):
    out, command = tmp_path / "out", ["predict", "--model", str(tmp_path / "model")]
    assert main([*command, str(TEST), "--max-words", "8", "-o", str(out)]) == 2
    assert "--on-error pass" in capsys.readouterr().err and not list(tmp_path.glob("*out*"))
    assert (
        main([*command, str(TEST), "--max-words", "8", "--on-error", "pass", "-o", str(out)]) == 0
    )
    gold, passed = list(elit_bert.read(TEST)), list(elit_bert.read(out))
    assert f"left unparsed: {sum(len(s) > 8 for s in gold)}\n" in capsys.readouterr().err
    for before, after in zip(gold, passed, strict=True):
        assert {token.has("head") for token in after} == {len(before) <= 8}
        assert [token.xpos for token in after] == [token.xpos for token in before]
    assert [s.comments for s in model.predict(passed)] == [s.comments for s in gold]


def test_training_and_embedding_have_the_limit_too(train_small, bert, caplog):
    with pytest.raises(InputError, match=r"en-train-\d+ .* is too long.*--skip-invalid"):
        train_small("tagger", max_words=9)
    with pytest.raises(InputError, match="is too long"):
        elit_bert.embed(TRAIN, bert, max_words=9)
    train_small("tagger", max_words=9, skip_invalid=True)
    count = sum(len(sentence) > 9 for sentence in elit_bert.read(TRAIN))
    assert f"left out {count} of 80 sentences as too long" in caplog.text


def test_a_file_without_breaks_is_refused_before_its_end(file):
    # Each is cut short, which reading to the end would report instead.
    for unit, count, message in (
        (b"x", MAX_LINE_LENGTH, "characters"),
        (b"a\tB\n", MAX_ROWS, "lines"),
    ):
        with pytest.raises(InputError, match=f"line 1: .* {count:,} {message}"):
            list(elit_bert.read(file(gzip.compress(unit * 3 * count)[:-20])))


@pytest.mark.parametrize("options", [{"max_words": 0}, {"on_error": "skip"}])
def test_a_wrong_limit_is_refused(options):
    with pytest.raises(InputError, match=r"--max-words|--on-error"):
        elit_bert.predict(TEST, [], **options)
