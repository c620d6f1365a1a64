"""Sentences whose words are certain, as material for the segmenter's generated paragraphs.

They are written in a small notation: `|` stands between two tokens that have no space between
them, and `^` between the words of a multiword token, as in `Ann^'s here|.`
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from elit_bert import Sentence, Token
from elit_bert.corpus.raw_text import plain
from elit_bert.corpus.words import BLANK, NO_SPACE, ExtraRow
from english_text import raw_english, wikipedia_sentences

_PROSE = (
    "onestop/Texts-SeparatedByReadingLevel/Adv-Txt",
    "oanc/technical/911report",
    "oanc/technical/government/Media",
    "oanc/technical/plos",
    "oanc/written_2/non-fiction",
)
# EWT splits a word at each hyphen, except after these.
_PREFIXES = "anti|bi|co|counter|de|e|ex|inter|intra|micro|mid|multi|neo|non|post|pre|pro|re|semi"
_WORD = rf"(?:(?i:{_PREFIXES}|socio|sub|tri|ultra|un|vice)-)?[^\W\d_]+\d*"
_NUMBER = r"\d*(?:1st|2nd|3rd|\dth|\d0s)|\d+(?:,\d{3})*(?:[.:]\d+)?"
_TOKEN = re.compile(
    r"(?:[A-Za-z]{1,2}\.){2,}(?!$)|(?:[A-Z][a-z]{0,3}|al|etc|vs?)\.(?=[ ,])"
    rf"|(?:O')?{_WORD}(?:'(?:s|t|re|ve|ll|d|m)\b|(?<=s)'(?= ))?|(?:{_NUMBER})(?!\w)"
    r"""|(?<=\S)[.?!](?=["')]*$)|-+|[–—/,;:()"$£€%]|(?<= )&"""
)
_CLITIC = re.compile(r"(?<=\w)(?=n't$)|(?<=\w)(?='(?:s|re|ve|ll|d|m)?$)|(?<=^can)(?=not$)")
# A sentence of running text that no abbreviation can have begun or ended.
_SURE_SENTENCE = re.compile(r"(?<=[a-z]{4}[.?] )[A-Z][^.?!]{10,160}[a-z]{4}[.?!](?= [A-Z])")


def marked(text: str) -> str | None:
    """Write the sentence `text` in the notation, or return None if a word of it is in doubt."""
    if _TOKEN.sub("", text).strip() or text.count('"') % 2:
        return None
    parts = (
        _CLITIC.sub("^", token[0]) + (" " if text.startswith(" ", token.end()) else "|")
        for token in _TOKEN.finditer(text)
    )
    return "".join(parts)[:-1]


def as_sentence(notation: str) -> Sentence:
    """Build the sentence that a `notation` stands for. A final `|` means that no space follows."""
    sentence = Sentence([])
    for written, is_joined in re.findall(r"([^ |]+)(\|?)", notation):
        words, misc, count = written.split("^"), NO_SPACE if is_joined else BLANK, len(sentence)
        if len(words) > 1:
            cells = (f"{count + 1}-{count + len(words)}", "".join(words), *[BLANK] * 7, misc)
            sentence.extra_rows.append(ExtraRow(count, cells))
        sentence.tokens += [Token(word, misc=BLANK if words[1:] else misc) for word in words]
    return sentence


def edited_sentences(count: int) -> list[str]:
    """Return about `count` sentences from Wikipedia, and half as many from other edited prose."""
    running = [found[0] for text in prose_texts() for found in _SURE_SENTENCE.finditer(text)]
    chosen = running[:: 1 + 2 * len(running) // count]
    chosen += wikipedia_sentences(rewritten=True)[:count]
    return list(filter(None, map(marked, chosen)))


def everyday_sentences(treebank: Sequence[Sentence]) -> list[str]:
    """Return the short, well-formed sentences of the `treebank` that have only frequent words."""
    counts = Counter(form.lower() for sentence in treebank for form in sentence.forms)
    texts = (
        plain(sentence.text)
        for sentence in treebank
        if 2 <= len(sentence) <= 16 and all(counts[f.lower()] > 3 for f in sentence.forms)
        if all(row.is_empty_node or "'" in row.cells[1] for row in sentence.extra_rows)
    )
    usable = (text for text in dict.fromkeys(texts) if re.fullmatch(r'[A-Z][^"]*[a-z][.?!]', text))
    return list(filter(None, map(marked, usable)))


def prose_texts() -> Iterator[str]:
    """Yield the plain text of each file of edited prose, on one line."""
    for folder in raw_english(*_PROSE):
        for file in sorted(folder.rglob("*.txt")):
            yield " ".join(map(plain, file.read_text("utf-8", errors="replace").split()))


def lower_case_words(texts: Iterable[str]) -> set[str]:
    """Return the words that `texts` have at least twice, and mostly in lower case."""
    counts = Counter(word for text in texts for word in re.findall(r"(?<= )[A-Za-z]+\b", text))
    return {w for w, n in counts.items() if w.islower() and n > max(1, counts[w.title()])}
