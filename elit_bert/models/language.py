"""Tell the language of the input, to choose the default model or to notice a wrong one."""

import logging
from collections.abc import Container, Iterable, Iterator
from itertools import chain, groupby
from operator import attrgetter

import regex

from elit_bert.corpus.raw_text import Paragraph
from elit_bert.corpus.reading import Item
from elit_bert.embeddings.bert.families import ENGLISH_WORDS
from elit_bert.errors import InputError

log = logging.getLogger(__name__)

_SAMPLE_WORDS = 4000  # from the start of each file: enough to get past an English preface
# A run of two or more letters that is no part of an address or of code.
_WORD = regex.compile(r"(?<![\w@/#.=<&-])\p{L}[\p{L}\p{M}]++(?![\w@/=>]|\.\w|:/)")
_LEAST_UNKNOWN_SHARE = 0.5
# Text counts as mixed with more of these words than this. English alone has about 15%.
_ENGLISH_MARKERS = ENGLISH_WORDS | {"we", "she", "they", "my", "not", "said", "would", "were"}
_MIXED_TEXT_SHARE = 0.03
_LEAST_LEAD = 20.0  # over English, in the identifier's log-likelihood
_HAN, _KANA = regex.compile(r"\p{Han}"), regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_OTHER_WORD = regex.compile(r"(?V1)[\p{L}--\p{Han}]+")

_ADVICE = (
    "Train a model on a treebank of that language with `elit-bert train pipeline`, and name it "
    "with --model. To parse it as English all the same, pass --model english (in Python, "
    'load("english"))'
)
_ADVICE_FOR_MIXED_FILES = (
    "One output has one model: run the files of each language apart, give each file its own "
    "output with --out-dir, or name a model with --model"
)

_LANGUAGE_NAMES = {
    **{"af": "Afrikaans", "am": "Amharic", "ar": "Arabic", "be": "Belarusian"},
    **{"bg": "Bulgarian", "bn": "Bengali", "ca": "Catalan", "cs": "Czech"},
    **{"cy": "Welsh", "da": "Danish", "de": "German", "el": "Greek"},
    **{"es": "Spanish", "et": "Estonian", "eu": "Basque", "fa": "Persian"},
    **{"fi": "Finnish", "fr": "French", "ga": "Irish", "gl": "Galician"},
    **{"he": "Hebrew", "hi": "Hindi", "hr": "Croatian", "hu": "Hungarian"},
    **{"hy": "Armenian", "id": "Indonesian", "is": "Icelandic", "it": "Italian"},
    **{"ja": "Japanese", "ka": "Georgian", "kk": "Kazakh", "ko": "Korean"},
    **{"la": "Latin", "lt": "Lithuanian", "lv": "Latvian", "mk": "Macedonian"},
    **{"mr": "Marathi", "ms": "Malay", "mt": "Maltese", "nb": "Norwegian"},
    **{"nl": "Dutch", "nn": "Norwegian", "no": "Norwegian", "pl": "Polish"},
    **{"pt": "Portuguese", "ro": "Romanian", "ru": "Russian", "sk": "Slovak"},
    **{"sl": "Slovenian", "sq": "Albanian", "sr": "Serbian", "sv": "Swedish"},
    **{"sw": "Swahili", "ta": "Tamil", "te": "Telugu", "th": "Thai"},
    **{"tl": "Tagalog", "tr": "Turkish", "uk": "Ukrainian", "ur": "Urdu"},
    **{"vi": "Vietnamese", "zh": "Chinese"},
}


def is_chinese(text: str) -> bool:
    """Say whether `text` is mostly Chinese. It may hold Latin words, and a few Japanese names."""
    characters = _chinese_characters(text)
    return bool(characters) and characters > 2 * len(_OTHER_WORD.findall(text))


def _chinese_characters(text: str) -> int:
    """Count the Han characters of `text`. Those of Japanese, which also has kana, count as none."""
    characters = 0 if text.isascii() else len(_HAN.findall(text))
    return characters if characters and characters > 20 * len(_KANA.findall(text)) else 0


def foreign_language(text: str, known_words: Container[str]) -> str | None:
    """Name the text's language if it is clearly not English. Short or mixed text gives None.

    `known_words` is an English model's lower-cased vocabulary. It clears nearly all English text,
    so that the language identifier, which is slow to load, is seldom needed.
    """
    if is_chinese(text):
        return "Chinese"
    text = text.lower() if text.isupper() else text
    words = _WORD.findall(text)
    unknown = [word for word in words if word.lower() not in known_words]
    markers = sum(word.lower() in _ENGLISH_MARKERS for word in words)
    if (
        all(word[0].isupper() for word in unknown)  # Names show no language.
        or len(unknown) < _LEAST_UNKNOWN_SHARE * len(words)
        or markers > _MIXED_TEXT_SHARE * len(words)
    ):
        return None
    import py3langid

    ranking = py3langid.rank(text.encode(errors="replace"))
    code, best_score = ranking[0]
    if best_score - dict(ranking)["en"] < _LEAST_LEAD:
        return None
    return _LANGUAGE_NAMES.get(code, f"the language with the ISO code {code!r}")


def sample_text(items: Iterable[Item]) -> tuple[str, str, Iterator[Item]]:
    """Return the name of the first file of `items`, the text at its start, and all the items."""
    sample, words, rest = list[Item](), 0, iter(items)
    for item in rest:
        sample.append(item)
        if (words := words + len(item)) >= _SAMPLE_WORDS or item.source != sample[0].source:
            break
    own = (item for item in sample if item.source == sample[0].source)
    text = " ".join(i.text if isinstance(i, Paragraph) else " ".join(i.forms) for i in own)
    name = (sample[0].source if sample else "") or "the text"
    return name, text[: 6 * _SAMPLE_WORDS], chain(sample, rest)


def only_chinese(items: Iterable[Item]) -> Iterator[Item]:
    """Yield the `items`, but refuse a file whose start has words, and no Chinese ones."""
    for _, of_one_file in groupby(items, attrgetter("source")):
        name, text, its_items = sample_text(of_one_file)
        if _WORD.search(text) and not _chinese_characters(text):
            raise InputError(
                f"{name} does not seem to be in Chinese, as the first file is. "
                + _ADVICE_FOR_MIXED_FILES
            )
        yield from its_items


class LanguageCheck:
    """Checks the language at the start of each input file, for the models of one pipeline.

    The default model refuses another language. A model that the user named warns, once.
    """

    def __init__(self, vocabulary: Iterable[str], refuses: bool) -> None:
        self._words, self._refuses = frozenset(map(str.lower, vocabulary)), refuses
        self._is_needed = self._words >= ENGLISH_WORDS  # Other models' languages are not known.

    def checked(self, items: Iterable[Item]) -> Iterator[Item]:
        """Yield the items, each file's only after its start has passed."""
        for _, of_one_file in groupby(items, attrgetter("source")):
            name, text, its_items = sample_text(of_one_file)
            if self._is_needed:
                self._check(text, name)
            yield from its_items

    def _check(self, text: str, name: str) -> None:
        if (language := foreign_language(text, self._words)) is None:
            return
        if self._refuses:
            if language == "Chinese":  # As the first file, it would have chosen the model.
                raise InputError(
                    f"{name} seems to be in Chinese, and the first file does not. "
                    + _ADVICE_FOR_MIXED_FILES
                )
            raise InputError(
                f"{name} seems to be in {language}, and the default models are for English and "
                f"Chinese. {_ADVICE}"
            )
        log.warning("%s seems to be in %s, but the model is English", name, language)
        self._is_needed = False
