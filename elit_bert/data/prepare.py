"""`data prepare`: turn a release into the splits of He and Choi's Tables 7 to 11.

Bracketed trees become dependencies through the user's own Stanford Parser or Penn2Malt.
"""

import logging
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from elit_bert.corpus.contents import has_column
from elit_bert.corpus.formats.brackets import TRACE_TAG, Tree, unescape
from elit_bert.corpus.formats.conllu import is_number
from elit_bert.corpus.lines import Line, read_release_lines, split_blocks
from elit_bert.corpus.reading import parse_corpus, read_corpus
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import Token
from elit_bert.corpus.writing import write_corpus
from elit_bert.data import licensed
from elit_bert.data.finder import CorpusFile, CorpusFinder
from elit_bert.data.jackknife import FOLDS, Jackknife
from elit_bert.data.licensed import (
    CTB,
    CTB_POS,
    LICENSED,
    NOTES_FILE,
    PTB,
    PTB_GOLD,
    SDP,
    WSJ_POS,
    Licensed,
)
from elit_bert.errors import InputError
from elit_bert.storage.files import file_sha256, link_or_copy, read_json, write_json

log = logging.getLogger(__name__)

_STANFORD = "edu.stanford.nlp.trees.EnglishGrammaticalStructure"
_TREES = "trees.txt"
_MALT_COLUMNS = 4
_PLACEHOLDER = "word"

# The head rules of Zhang and Clark (2008), which He and Choi use. A phrase's children are searched
# from the left (l) or the right (r) for the first of these labels, then for the second, and so on.
# Failing all, the head is the first child in the last direction given.
_ZHANG_CLARK_RULES = {
    "ADJP": [("r", "ADJP JJ AD")],
    "ADVP": [("r", "ADVP AD CS JJ NP PP P VA VV")],
    "CLP": [("r", "CLP M NN NP")],
    "CP": [("r", "CP IP VP")],
    "DNP": [("r", "DEG DNP DEC QP")],
    "DP": [("r", "M"), ("l", "DP DT OD")],
    "DVP": [("r", "DEV AD VP")],
    "FRAG": [("r", "VV NR NN NT")],
    "IP": [("r", "VP IP NP")],
    "LCP": [("r", "LCP LC")],
    "LST": [("r", "CD NP QP")],
    "NN": [("r", "NP NN IP NR NT")],
    "NP": [("r", "NP NN IP NR NT")],
    "PP": [("l", "P PP")],
    "PRN": [("l", "PU")],
    "QP": [("r", "QP CLP CD")],
    "UCP": [("l", "IP NP VP")],
    "VCD": [("l", "VV VA VE")],
    "VP": [("l", "VE VC VV VNV VPT VRD VSB VCD VP")],
    "VPT": [("l", "VA VV")],
    "VRD": [("l", "VV VA")],
    "VSB": [("r", "VV VE")],
}
_RIGHTMOST_CHILD = [("r", "")]  # their rule for any other phrase

SEMEVAL = "semeval2016-task9"
_UNFINISHED = ".unfinished"  # marks a folder as ours while it has no notes
_LEMMA_TEACHER = CorpusFile("ud-en-ewt", "en_ewt-ud-train.conllu")
_CONVERTER_FLAGS = {
    "ptb": "--jar stanford-parser.jar (version 3.3.0)",
    "ctb": "--jar Penn2Malt.jar",
}
Splits = Mapping[str, Sequence[Sentence]]


def convert_with_stanford(trees: Sequence[Tree], jar: Path) -> list[Sentence]:
    """Convert English trees to basic Stanford dependencies."""
    arguments = ["-cp", _existing(jar), _STANFORD, "-basic", "-keepPunct", "-conllx"]
    return _convert(trees, [*arguments, "-treeFile", _TREES], jar, str, output=None)


def convert_with_penn2malt(
    trees: Sequence[Tree], jar: Path, head_rules: Path | None = None
) -> list[Sentence]:
    """Convert Chinese trees, by Zhang and Clark's head rules unless a file gives others."""
    with tempfile.TemporaryDirectory() as folder:
        if head_rules is None:
            head_rules = Path(folder, "head_rules.txt")
            head_rules.write_text(zhang_clark_rules(trees), encoding="ascii", errors="replace")
        # 3: Penn2Malt's own dependency labels. 2: punctuation attached. chtb: Chinese.
        arguments = ["-jar", _existing(jar), _TREES, _existing(head_rules), "3", "2", "chtb"]
        return _convert(trees, arguments, jar, _in_ascii, output=f"{_TREES}*.tab")


def zhang_clark_rules(trees: Sequence[Tree]) -> str:
    """Write Zhang and Clark's rules as Penn2Malt's file, with a line for every phrase in `trees`.

    In that file, the labels of one search are equally good. So each label gets its own search.
    """
    phrases = {label for tree in trees for label in _phrase_labels(tree)}
    lines = []
    for phrase in sorted(phrases | set(_ZHANG_CLARK_RULES)):
        rule = _ZHANG_CLARK_RULES.get(phrase, _RIGHTMOST_CHILD)
        searches = [f"{side} {label}" for side, labels in rule for label in labels.split()]
        last_side = rule[-1][0]
        lines.append(f"{phrase}\t{';'.join([*searches, last_side])}\n")
    return "".join(lines)


def _phrase_labels(tree: Tree) -> Iterator[str]:
    """Yield the labels of the tree's phrases, without function tags and indices."""
    if tree.children and (label := re.split("[-=]", tree.label)[0]):
        yield label
    for child in tree.children:
        yield from _phrase_labels(child)


def _in_ascii(tree: Tree) -> str:
    """Write a tree without its words. Penn2Malt needs only labels, and may read text as GBK."""
    return str(_with_placeholders(tree)).encode("ascii", "replace").decode()


def _with_placeholders(tree: Tree) -> Tree:
    if tree.word is None:
        return replace(tree, children=[_with_placeholders(child) for child in tree.children])
    return tree if tree.label == TRACE_TAG else replace(tree, word=_PLACEHOLDER)


def read_converted(path: Path, may_be_gb: bool = False) -> list[Sentence]:
    """Read CoNLL-X, CoNLL-U, or Penn2Malt's four columns: word, tag, head, label."""
    lines = read_release_lines(path, may_be_gb)
    blocks = list(split_blocks(map(_uncommented, lines)))
    if not blocks or len(blocks[0].rows[0].cells()) != _MALT_COLUMNS:
        return parse_corpus(lines, path)
    return [
        Sentence(
            [_malt_token(line, len(block.rows)) for line in block.rows],
            source=str(path),
            line=block.rows[0].number,
        )
        for block in blocks
    ]


def _uncommented(line: Line) -> Line:
    """Protect a row of four columns whose word is #, so that it is not read as a comment."""
    is_row = len(line.text.split("\t")) == _MALT_COLUMNS
    return line._replace(text=f" {line.text}") if is_row else line


def _malt_token(line: Line, words: int) -> Token:
    cells = [cell.strip(" ") for cell in line.cells()]
    is_whole = len(cells) == _MALT_COLUMNS and all(cells)
    if not is_whole or not is_number(cells[2]) or int(cells[2]) > words:
        raise line.error(f"expected a word, a tag, a head from 0 to {words}, and a label")
    return Token(cells[0], xpos=cells[1], head=int(cells[2]), deprel=cells[3])


def _existing(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    return os.fspath(path.resolve())


def _convert(
    trees: Sequence[Tree],
    arguments: Sequence[str],
    jar: Path,
    render: Callable[[Tree], str],
    output: str | None,
) -> list[Sentence]:
    """Run a Java converter. `output` matches the file that it writes, or is None if it prints."""
    if not (java := shutil.which("java")):
        raise InputError(f"{jar.name} needs Java; install it, or give converted files instead")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        text = "".join(f"{render(tree)}\n" for tree in trees)
        (folder / _TREES).write_text(text, encoding="utf-8")
        command = [java, "-Xmx2g", "-Dfile.encoding=UTF-8", *arguments]
        finished = subprocess.run(command, cwd=folder, capture_output=True, check=False)
        (printed := folder / "printed").write_bytes(finished.stdout)
        result = min(folder.glob(output), default=None) if output else printed
        if finished.returncode or result is None:
            said = (finished.stderr or finished.stdout).decode(errors="replace").strip()
            raise InputError(f"{jar} failed: {said[-500:] or 'it wrote nothing'}")
        converted = read_converted(result)
    return _checked(trees, converted, jar)


def _checked(trees: Sequence[Tree], converted: list[Sentence], jar: Path) -> list[Sentence]:
    """Take only heads and labels from the converter, which may respell the words."""
    sentences = [tree.sentence() for tree in trees]
    for number, (tree, sentence) in enumerate(zip(trees, sentences, strict=True)):
        analysis = converted[number].tokens if number < len(converted) else []
        if len(analysis) != len(sentence):
            raise tree.start.error(
                f"this tree has {len(sentence)} words, but {jar.name} gave {len(analysis)}"
            )
        for token, analysed in zip(sentence, analysis, strict=True):
            token.head, token.deprel = analysed.head, analysed.deprel
    if len(converted) > len(trees):
        raise InputError(f"{jar} made {len(converted)} sentences of {len(trees)} trees")
    return sentences


@dataclass(frozen=True)
class Preparation:
    """One call of `data prepare`, with the arguments of `prepare_data`."""

    release: str
    source: Path | None
    out: Path
    jackknife: Jackknife | None  # None keeps the given tags and lemmas
    jar: Path | None = None
    head_rules: Path | None = None
    converted: Sequence[Path] = ()  # train, dev, test
    lemma_corpus: Path | None = None

    def run(self) -> None:
        """Check the arguments and the output folder, then write each corpus of the release."""
        self._check_flags()
        for corpus in self._corpora():
            self._protect_other_files(corpus)
        if self.release in _CONVERTER_FLAGS:
            self._treebank(*((WSJ_POS, PTB) if self.release == "ptb" else (CTB_POS, CTB)))
        elif self.source and self.release == "sdp2015":
            for formalism, corpus in SDP.items():
                splits = licensed.read_sdp(corpus, formalism, self.source)
                self._write(corpus, splits, "the release's gold tags and its lemmas")
        elif self.source:
            self._semeval(self.source)

    def _check_flags(self) -> None:
        if self.release not in _CONVERTER_FLAGS and (self.jar or self.converted):
            raise InputError(f"{self.release} needs no conversion; give only its folder")
        if self.source is None and not self.converted:
            raise InputError(f"name the folder of the unpacked {self.release} release")
        if self.jar and self.converted:
            raise InputError("give either --jar or --converted, not both")
        if self.head_rules and not (self.release == "ctb" and self.jar):
            raise InputError("--head-rules is only for ctb with --jar Penn2Malt.jar")

    def _corpora(self) -> list[Licensed]:
        """Return the corpora that this preparation writes."""
        corpora = [corpus for corpus in LICENSED.values() if corpus.release == self.release]
        if self.release not in _CONVERTER_FLAGS:
            return corpora
        tagging = [corpus for corpus in corpora if corpus in (WSJ_POS, CTB_POS)]
        parsing = [corpus for corpus in corpora if corpus not in tagging]
        return (tagging if self.source else []) + (parsing if self.jar or self.converted else [])

    def _protect_other_files(self, corpus: Licensed) -> None:
        """Refuse to replace an input, or a file that is not as an earlier preparation left it."""
        folder = self.out / corpus.key
        is_unfinished = (folder / _UNFINISHED).exists()
        notes = read_json(folder / NOTES_FILE) if (folder / NOTES_FILE).exists() else {}
        is_prepared = isinstance(notes, dict) and "differences" in notes
        digests = notes.get("sha256", {}) if is_prepared else {}  # Earlier releases kept none.
        for path in (folder / name for name in (*map(corpus.file_name, corpus.splits), NOTES_FILE)):
            if not path.exists():
                continue
            if any(given.exists() and path.samefile(given) for given in self.converted):
                raise _would_replace(path, "is an input")
            if not (is_prepared or is_unfinished):
                raise _would_replace(path, "was not written by data prepare")
            if path.name in digests and digests[path.name] != file_sha256(path):
                raise _would_replace(path, "has been changed since it was prepared")

    def _treebank(self, tagging: Licensed, parsing: Licensed) -> None:
        """Write the tagging and the parsing corpus of a bracketed treebank."""
        trees = licensed.read_treebank(self.release, self.source) if self.source else []
        if self.source:
            parts = licensed.split_trees(tagging, trees).items()
            self._write(tagging, {name: [t.sentence() for t in part] for name, part in parts}, "")
        if self.converted:
            files = zip(parsing.splits, self.converted, strict=True)
            splits = {name: _read_converted(path, self.release) for name, path in files}
        elif self.jar:
            parts = licensed.split_trees(parsing, trees).items()
            splits = {name: self._convert(part, self.jar) for name, part in parts}
        else:
            log.warning(
                "only the tagging split is prepared; parsing needs %s, or --converted TRAIN DEV "
                "TEST",
                _CONVERTER_FLAGS[self.release],
            )
            return
        is_gold = self.release == "ctb" or not self.converted
        tags = "gold tags" if is_gold else "the converted files' tags"
        if self.release == "ptb":
            _refuse_empty(parsing, splits)
            self._write(PTB_GOLD, splits, tags)
        if self.release == "ptb" and self.jackknife:
            self._write(parsing, *self._predict_tags(splits, self.jackknife))
        else:
            self._write(parsing, splits, tags)

    def _convert(self, trees: Sequence[Tree], jar: Path) -> list[Sentence]:
        log.info("converting %d trees with %s", len(trees), jar.name)
        if self.release == "ctb":
            return convert_with_penn2malt(trees, jar, self.head_rules)
        return convert_with_stanford(trees, jar)

    def _predict_tags(self, splits: Splits, jackknife: Jackknife) -> tuple[Splits, str]:
        """Jackknife the tags. The Penn Treebank has no lemmas, so another corpus teaches those."""
        has_lemmas = has_column(splits["train"], "lemma")
        teacher = None if has_lemmas else self.lemma_corpus or CorpusFinder().find(_LEMMA_TEACHER)
        if not has_lemmas and teacher is None:
            raise InputError(
                "lemmas are learned from UD English EWT, which cannot be had; "
                "name an English corpus with lemmas with --lemma-corpus"
            )
        lemmatized = list(read_corpus(teacher)) if teacher else []
        if teacher and not has_column(lemmatized, "lemma"):
            raise InputError(f"most words in {teacher} have no lemma")
        tagged = jackknife.annotate(splits)
        if teacher:
            jackknife.lemmatize([s for split in tagged.values() for s in split], lemmatized)
        lemmas = f", lemmas learned from {teacher.name}" if teacher else " and lemmas"
        return tagged, f"predicted tags{lemmas} ({FOLDS}-way jackknifed)"

    def _write(self, corpus: Licensed, splits: Splits, tags: str) -> None:
        """Write a corpus's splits, and note where their sizes differ from the paper's."""
        _refuse_empty(corpus, splits)
        folder, differences = self.out / corpus.key, []
        notes = {"tags": tags}
        if corpus is CTB:
            notes["head_rules"] = self._describe_head_rules()
            log.info("%s: head rules: %s", corpus.key, notes["head_rules"])
            if self.head_rules:
                differences.append(
                    f"the heads follow {self.head_rules.name}, in place of the included rules of "
                    "Zhang and Clark, which the paper uses"
                )
                log.warning("%s: %s; leave out --head-rules for those", corpus.key, differences[-1])
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _UNFINISHED).touch()
        (folder / NOTES_FILE).unlink(missing_ok=True)  # Written last, it marks the folder as whole.
        for name, sentences in splits.items():
            write_corpus(sentences, folder / corpus.file_name(name), corpus.suffix)
            expected, words = corpus.splits[name], sum(map(len, sentences))
            found = f"{name} has {len(sentences):,} sentences and {words:,} words"
            if (len(sentences), words) == (expected.sentences, expected.words):
                log.info("%s: %s, as in Table %d", corpus.key, found, corpus.table)
                continue
            printed = f"{expected.sentences:,} and {expected.words:,}"
            differences.append(f"{found}, but Table {corpus.table} says {printed}")
            log.warning("%s: %s", corpus.key, differences[-1])
        digests = {name: file_sha256(folder / name) for name in map(corpus.file_name, splits)}
        write_json(folder / NOTES_FILE, {**notes, "differences": differences, "sha256": digests})
        (folder / _UNFINISHED).unlink()
        log.info("wrote %s", folder)

    def _describe_head_rules(self) -> str:
        if self.converted:
            return "unknown, since the files were converted elsewhere"
        if self.head_rules:
            return f"{self.head_rules.name}, with SHA-256 {file_sha256(self.head_rules)}"
        return "Zhang and Clark (2008)"

    def _semeval(self, source: Path) -> None:
        names = [file.name for file in CorpusFinder().open_files if file.corpus == SEMEVAL]
        files = licensed.named_files(source, names)
        for name, path in files.items():
            if (target := self.out / SEMEVAL / name).exists() and file_sha256(
                target
            ) != file_sha256(path):
                raise _would_replace(target, f"differs from {path}")
        for name, path in files.items():
            log.info("%s: %d sentences", name, sum(1 for _ in read_corpus(path, "semeval16")))
            link_or_copy(path, self.out / SEMEVAL / name)


def _would_replace(path: Path, reason: str) -> InputError:
    return InputError(f"{path} {reason}, and would be replaced; move it, or choose another --out")


def _read_converted(path: Path, release: str) -> list[Sentence]:
    sentences = read_converted(path, may_be_gb=release == "ctb")
    if not has_column(sentences, "head"):
        raise InputError(f"{path} is not a converted treebank: most of its words have no head")
    for token in (token for sentence in sentences for token in sentence):
        token.form, token.projective = unescape(token.form), ()
        token.xpos = token.finest_tag
    return [replace(sentence, format="conllu") for sentence in sentences]


def _refuse_empty(corpus: Licensed, splits: Splits) -> None:
    for name, sentences in splits.items():
        if not sentences:
            spans = ", ".join(f"{first}-{last}" for first, last in corpus.splits[name].spans)
            raise InputError(f"found nothing for the {name} split of {corpus.key} ({spans})")
