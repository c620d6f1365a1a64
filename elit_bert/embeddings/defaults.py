"""The encoder to use when the user names none."""

from collections.abc import Sequence

from elit_bert.corpus.sentence import Sentence

ENGLISH_BERT = "google-bert/bert-base-uncased"
CHINESE_BERT = "google-bert/bert-base-chinese"
MULTILINGUAL_BERT = "google-bert/bert-base-multilingual-cased"
# Frequent in English and rare in other languages; they make up a tenth or more of English text.
_ENGLISH_WORDS = frozenset(
    ("the", "and", "of", "that", "with", "from", "this", "you", "it", "what", "have", "are")
)


def choose_bert(sentences: Sequence[Sentence]) -> str:
    words = [token.form.lower() for sentence in sentences[:2000] for token in sentence]
    letters = [character for word in words for character in word if character.isalpha()]
    han = sum("\u4e00" <= letter <= "\u9fff" for letter in letters)
    kana = sum("\u3040" <= letter <= "\u30ff" for letter in letters)
    if 2 * han > len(letters) and 20 * kana < han:
        return CHINESE_BERT
    if sum(word in _ENGLISH_WORDS for word in words) > 0.05 * len(words):
        return ENGLISH_BERT
    return MULTILINGUAL_BERT
