"""From brackets to dependencies, by the user's own Stanford Parser or Penn2Malt."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from elit_bert.corpus.formats.brackets import TRACE_TAG, Tree
from elit_bert.corpus.formats.cells import is_number
from elit_bert.corpus.lines import Line, split_blocks
from elit_bert.corpus.reading import parse_corpus
from elit_bert.corpus.release_lines import read_release_lines
from elit_bert.corpus.sentence import Sentence, Token
from elit_bert.errors import InputError

_STANFORD = "edu.stanford.nlp.trees.EnglishGrammaticalStructure"
_TREES = "trees.txt"
_MALT_COLUMNS = 4
_PLACEHOLDER = "word"


def convert_with_stanford(trees: Sequence[Tree], jar: Path) -> list[Sentence]:
    arguments = ["-cp", _existing(jar), _STANFORD, "-basic", "-keepPunct", "-conllx"]
    return _convert(trees, [*arguments, "-treeFile", _TREES], jar, str, output=None)


def convert_with_penn2malt(trees: Sequence[Tree], jar: Path, head_rules: Path) -> list[Sentence]:
    # 3: Penn2Malt's own dependency labels. 2: punctuation attached. chtb: Chinese.
    arguments = ["-jar", _existing(jar), _TREES, _existing(head_rules), "3", "2", "chtb"]
    return _convert(trees, arguments, jar, _in_ascii, output=f"{_TREES}*.tab")


def _in_ascii(tree: Tree) -> str:
    """Penn2Malt very likely reads Chinese as GBK, and its rules need only the labels."""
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
    """In the four columns, a line that begins with # holds the word #."""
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
    """`output` matches the file that the converter writes, unless it prints its result."""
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
