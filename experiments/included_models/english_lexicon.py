"""The full-form lexicon of the included English models, which is inflected from WordNet 3.0.

WordNet lists lemmas, and the forms that break the spelling rules. Debian's `wordnet-base` has it.
"""

import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from elit_bert.corpus.columns import TAG_COLUMNS
from elit_bert.corpus.raw_text import plain_copy
from elit_bert.corpus.sentence import Sentence
from elit_bert.models.folder import DESCRIPTION_FILE, WEIGHTS_FILE, read_description
from elit_bert.storage.arrays import load_arrays, save_arrays
from elit_bert.storage.files import digest, write_text
from elit_bert.tasks.full_forms import FullForm
from elit_bert.tasks.lemma_evidence import EVIDENCE, collect_evidence
from elit_bert.tasks.single_relations import SINGLE_RELATIONS, collect_single_relations

_PARTS_OF_SPEECH = {"noun": "N", "verb": "V", "adj": "ADJ", "adv": "ADV"}
_ANIMALS_AND_PLANTS = ("05", "20")  # WordNet's files, in which a capital marks a Latin name
_AFTER_CONSONANT_Y = re.compile(r"(?<=[^aeiou])y$")
_DOUBLES = re.compile(r"(?:^|[^aeiou]|qu)[aeiou][^aeiouwxy]$")  # stop, but not stoop
# These verbs and their compounds have a past that is spelled like the lemma.
_UNCHANGED_PAST = re.compile(
    "(?:up|re|off|in|be|out|over|under|mis|broad|fore|proof)?"
    "(?:beat|bet|bid|burst|cast|cost|cut|fit|hit|hurt|knit|let|put|quit|read|rid|set|shed|shut"
    "|slit|spit|split|spread|thrust|wed|wet)"
)


def add_decoding_tables(folder: Path, treebank: Sequence[Sentence]) -> None:
    """Give a stored joint model WordNet's lexicon and the treebank's single relations.

    Its network stays as it is, but the file of its weights gets the digest of the new labels.
    """
    description, treebank = read_description(folder), list(map(plain_copy, treebank))
    description.config = description.config.updated({"head.single_relations": True})
    labels, entries = description.labels, english_full_forms(wordnet_folder())
    labels[EVIDENCE] = [collect_evidence(treebank, TAG_COLUMNS, entries)]
    labels[f"tree.{SINGLE_RELATIONS}"] = collect_single_relations(treebank)
    arrays, _ = load_arrays(folder / WEIGHTS_FILE)
    save_arrays(folder / WEIGHTS_FILE, arrays, digest([labels, description.vocabularies]))
    write_text(folder / DESCRIPTION_FILE, description.model_dump_json() + "\n")


def wordnet_folder() -> Path:
    """Return the folder of WordNet's files, or exit if it is missing."""
    folder = Path(os.environ.get("WNSEARCHDIR", "/usr/share/wordnet"))
    if not (folder / "verb.exc").is_file():
        sys.exit(f"WordNet is not in {folder}; install wordnet-base, or set WNSEARCHDIR")
    return folder


def english_full_forms(wordnet: Path) -> list[FullForm]:
    """Return the forms of WordNet's single words, with tags in UniMorph's style."""
    uses, entries = _uses(wordnet), set()
    for name, part in _PARTS_OF_SPEECH.items():
        irregular = _irregular_forms(wordnet, name)
        for lemma in _lemmas(wordnet, name):
            forms = [(lemma, part), *_inflected(lemma, part, irregular[lemma.lower()])]
            entries |= {FullForm(form, lemma, tag) for form, tag in forms}
    # Where two lemmas share a form and a tag, keep the one in common use: sing, and not singe.
    rivals = defaultdict(list)
    for entry in entries:
        rivals[entry.form, entry.tag].append(entry)
    kept = []
    for (_, tag), same in rivals.items():
        counts = [uses[entry.lemma.lower(), tag.split(";")[0]] for entry in same]
        kept += [entry for entry, n in zip(same, counts, strict=True) if 4 * n >= max(counts)]
    return sorted(kept)


def _lemmas(wordnet: Path, name: str) -> set[str]:
    """Return a part of speech's lemmas, with the capitals that the index files lack."""
    lemmas = set()
    for line in (wordnet / f"data.{name}").read_text(encoding="utf-8").splitlines():
        if not line.startswith(" "):  # The licence is indented.
            _, file, _, count, *rest = line.split(" | ")[0].split()
            words = (word.split("(")[0] for word in rest[: 2 * int(count, 16) : 2])
            lemmas |= {word for word in words if word.islower() or file not in _ANIMALS_AND_PLANTS}
    return {lemma for lemma in lemmas if lemma.isalpha() and len(lemma) > 1}


def _irregular_forms(wordnet: Path, name: str) -> dict[str, list[str]]:
    """Return the forms that WordNet lists as exceptions, by lemma."""
    forms = defaultdict(list)
    lines = (wordnet / f"{name}.exc").read_text(encoding="utf-8").splitlines()
    for form, *lemmas in map(str.split, lines):
        # A form that is listed as its own lemma only looks inflected, as `feed` does.
        for lemma in lemmas if form not in lemmas else ():
            forms[lemma].append(form)
    return forms


def _uses(wordnet: Path) -> Counter[tuple[str, str]]:
    """Count each lemma and part of speech in the corpus that was tagged with WordNet's senses."""
    parts = {"1": "N", "2": "V", "3": "ADJ", "4": "ADV", "5": "ADJ"}
    uses = Counter[tuple[str, str]]()
    for line in (wordnet / "cntlist.rev").read_text(encoding="utf-8").splitlines():
        sense, _, count = line.split()
        lemma, kind = sense.split("%")
        uses[lemma, parts[kind[0]]] += int(count)
    return uses


def _inflected(lemma: str, part: str, irregular: list[str]) -> Iterator[tuple[str, str]]:
    """Yield a lemma's inflected forms with their tags."""
    if part == "N":
        plurals = [*irregular, _with_s(lemma)]
        plurals += [lemma + "es"] if lemma.endswith("o") else []
        plurals += [lemma + "s"] if lemma.endswith("ch") else []  # stomachs
        plurals += [lemma[:-3] + "men"] if lemma.endswith("man") else []
        plurals += [lemma[:-2] + "es"] if lemma.endswith("sis") else []
        plurals += [lemma[:-2] + "a"] if lemma.endswith("ium") else []
        yield from ((form, "N;PL") for form in plurals)
    elif part == "V":
        forms = [*irregular, _with_s(lemma), *_suffixed(lemma, "ed"), *_suffixed(lemma, "ing")]
        forms += [lemma + "es"] if lemma.endswith("o") else []
        for form in forms:
            is_present = form.endswith("s") and form != "was"
            yield form, "V;PROG" if form.endswith("ing") else "V;3SG" if is_present else "V;PST"
        if _UNCHANGED_PAST.fullmatch(lemma):
            yield lemma, "V;PST"
    else:
        is_short = len(re.findall("[aeiouy]+", lemma.removesuffix("e"))) <= 2
        regular = [*_suffixed(lemma, "er"), *_suffixed(lemma, "est")]
        for form in irregular + (regular if is_short and lemma.islower() else []):
            yield form, f"{part};SPRL" if form.endswith("st") else f"{part};CMPR"


def _with_s(lemma: str) -> str:
    if lemma.endswith(("s", "x", "z", "ch", "sh")):
        return lemma + "es"
    return _AFTER_CONSONANT_Y.sub("ie", lemma) + "s" if lemma.islower() else lemma + "s"


def _suffixed(lemma: str, suffix: str) -> list[str]:
    """Return the spellings of a lemma with a suffix that begins with a vowel."""
    if suffix != "ing":
        lemma = _AFTER_CONSONANT_Y.sub("i", lemma)
    elif lemma.endswith(("ee", "oe", "ye")):
        return [lemma + suffix]
    if lemma.endswith("e"):
        return [lemma[:-1] + suffix]
    if not _DOUBLES.search(lemma):
        return [lemma + suffix]
    # One syllable always doubles its consonant, so `hoped` is no form of `hop`.
    doubled, is_one_syllable = lemma + lemma[-1] + suffix, len(re.findall("[aeiouy]+", lemma)) == 1
    return [doubled] if is_one_syllable else [doubled, lemma + suffix]
