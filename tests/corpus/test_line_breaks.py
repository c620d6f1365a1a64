import textwrap

import pytest

from elit_bert.corpus.raw_text import Document, split_document, string_lines

STORY = (
    "The harbour master wrote to the council in March. He had counted forty boats, and Captain "
    "Ives had counted more. Nobody in Port Ellen believed either figure until the storm of "
    "1953. After that the wall was raised by two metres - a costly job - and it has held since."
)
CHINESE = (
    "这座城市位于两条河的交汇处，已有两千多年的历史。城里的老街保存完好，每年都有很多游客前来参观。"
)


def paragraphs(text, lines=None):
    return [each.text for each in split_document(Document(string_lines(text)), lines)]


@pytest.mark.parametrize(
    "expected",
    [
        ["The Harbour", STORY, "Getting there", STORY],
        ["Minutes of the annual general meeting", "The board approved the budget."],
        ["My first post is here", "my second post has no full stop", "third post lol"],
        ["Good morning all", "coffee is cold", "who took my pen", "see you later!"],
        ["so tired of this rain today honestly.", "anyone up for a film tonight", "new shoes."],
        ["We sold the boat.", "Nobody missed it.", "The dog did."],
        ["You need:", "- two eggs and\n  some milk", "- flour", "Mix them."],
        ["1. open the box", "2. take out the lamp", "(a) plug it in"],
        ["## Notes", "Prices are\nin euros.", "---", "| a | b |", "| c | d |"],
        ["Dear Ann,", "Thanks for the\nBible.", "Best wishes,", "Tom"],
        ["The wind was high upon the hill,\nAnd low upon the sea."],
        ["A line may stop\nanywhere in a short note."],
        ["The Harbour", textwrap.fill(STORY, 60), "Getting there", textwrap.fill(STORY, 60)],
        [textwrap.fill(STORY.lower().replace(".", ""), 70)],
        ["第一章", CHINESE, "第二章", CHINESE],
        ["第一章", textwrap.fill(CHINESE, 20), textwrap.fill(CHINESE, 20)],
        ["今天天气真好", "我的火车又晚点了", "谁想吃饭"],
    ],
)
def test_lines_are_joined_only_where_they_are_wrapped(expected):
    assert paragraphs("\n".join(expected)) == expected


@pytest.mark.parametrize("width", range(24, 110, 3))
def test_text_is_one_paragraph_at_any_width(width):
    assert len(paragraphs(textwrap.fill(STORY, width))) == 1


def test_a_short_passage_is_read_as_the_rest_of_its_file():
    short = "In the end the whole council went to see Captain\nIves."
    assert paragraphs(f"{textwrap.fill(STORY, 50)}\n\n{short}")[1:] == [short]
    assert paragraphs(f"{STORY}\n\n{short}")[1:] == short.split("\n")


def test_wrapped_joins_any_lines():
    assert paragraphs("# Title\n- one\n\nTwo", "wrapped") == ["# Title\n- one", "Two"]
