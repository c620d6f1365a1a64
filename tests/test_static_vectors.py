import pytest

from elit_bert import InputError
from elit_bert.embeddings.static import open_vectors

GLOVE = "at home 1 2\nrain 3 4\n2024 5 6\nno.## 7 8\nde\u00a0facto -1 -2e0\nRain 9 9\n"


@pytest.mark.parametrize("text", [GLOVE, "6 2\n" + GLOVE.replace("\n", " \r\n")])
def test_both_layouts_give_the_same_vectors(text, file):
    for _ in range(2):  # converted, then from the cache
        vectors = open_vectors(file(text))
        words = ["at home", "Rain", "RAIN", "2024", "No.17", "de\u00a0facto", "snow"]
        expected = [[1, 2], [9, 9], [3, 4], [5, 6], [7, 8], [-1, -2], [0, 0]]
        assert vectors.lookup(words).tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GLOVE + "short 1\n", "line 7: expected a word and 2"),
        (GLOVE + "long 0.5 1 2\n", "line 7: expected a word and 2"),
        (GLOVE + "odd 1 nan\n", "line 7: expected a word and 2 finite"),
        ("9 2\n" + GLOVE, "announces 9 vectors, but 6 follow"),
        ("", "holds no vectors"),
    ],
)
def test_a_damaged_file_is_refused(text, message, file):
    with pytest.raises(InputError, match=message):
        open_vectors(file(text))
