"""An English model notices text in another language."""

import pickle

import pytest

import elit_bert
from elit_bert import InputError
from tests.support import run_command

GERMAN = "Der Zug nach Hamburg fährt heute leider später ab, weil es stark geschneit hat."
OTHERS = {
    "German": GERMAN,
    "French": "Nous sommes arrivés très tard hier soir, et personne ne nous attendait.",
    "Russian": "Вчера вечером мы долго гуляли по городу.",
}


@pytest.mark.parametrize("language", OTHERS)
def test_the_default_model_refuses_another_language(english, language):
    with pytest.raises(InputError, match=f"in {language}.*--model"):
        english(OTHERS[language])


@pytest.mark.parametrize(
    "text",
    [
        "Hello",
        "Angela Merkel, Düsseldorf, Straße",
        "He wrote 你好世界 on it.",
        "We ordered coq au vin and crème brûlée.",
        f"The board at the station said this: {GERMAN}",
        "https://example.org/de/über/uns",
    ],
)
def test_short_and_mixed_english_is_parsed(english, text):
    assert english(text)


def test_each_file_is_checked_and_nothing_is_written(file, tmp_path):
    files = file("It rained all day.\n", "a.txt"), file(GERMAN, "b.txt")
    run = run_command("predict", *files, "-o", tmp_path / "out.conllu")
    assert run.returncode == 2 and b"b.txt seems to be in German" in run.stderr
    assert not (tmp_path / "out.conllu").exists()


def test_a_corpus_is_checked_too(english):
    with pytest.raises(InputError, match="German"):
        list(elit_bert.predict([GERMAN.split()], pickle.loads(pickle.dumps(english))))


def test_a_named_model_runs_with_one_warning(caplog):
    named = elit_bert.load("english-fast")
    assert named(GERMAN) and named(GERMAN)
    assert caplog.messages == ["the text seems to be in German, but the model is English"]
