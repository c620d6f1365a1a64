"""A user's dictionary: how it is read, and where its terms are found."""

import re

import pytest

from elit_bert import InputError
from elit_bert.corpus.dictionary import Dictionary


def found(terms, text):
    atoms = re.findall(r"([A-Z]?[a-z]+|\d+|\S)( ?)", text)
    places = Dictionary.of(terms).find([form for form, _ in atoms], [bool(s) for _, s in atoms])
    return ["".join("".join(atoms[index]) for index in place).strip() for place in places]


@pytest.mark.parametrize(
    ("terms", "text", "expected"),
    [
        (["北京", "北京大学", "学生会"], "北京大学生会在北京", ["北京大学", "北京"]),
        (["北京大学出版社", "北京", "大学"], "北京大学出", ["北京", "大学"]),
        (["B站", "C++"], "在B站学C++语言", ["B站", "C++"]),
        (["New  York", "e-mail"], "E-mail New York, not NewYork", ["E-mail", "New York"]),
        (["Phone", "H", "Don", "Windows 7", "14"], "Don't iPhone H1N1 Windows 7.14", []),
        (["Wi-Fi", "O’Hare"], "O'Hare's Wi-Fi", ["O'Hare", "Wi-Fi"]),
        (["", " "], "a b", []),
    ],
)
def test_the_first_and_longest_term_is_found_and_none_within_a_word(terms, text, expected):
    assert found(terms, text) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_gives_its_terms_however_it_was_saved(tmp_path, encoding):
    (path := tmp_path / "terms.txt").write_bytes(
        "云计算\t5\tn\r\n\r\n\u3000小米 14 \r\n#话题#\u200b".encode(encoding)
    )
    assert Dictionary.of(path) == Dictionary.of(["云计算", "小米 14", "#话题#"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("台中\n云计算 5\n凱特琳 nz\n".encode(), "line 2: most lines .* frequency or a tag"),
        ("a\n云计算\n".encode("gbk"), "line 2: this is not utf-8 text; convert the file to UTF-8$"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(tmp_path, content, message):
    (path := tmp_path / "terms.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        Dictionary.of(str(path))
