"""Read Penn Treebank brackets, with traces, function tags and the Chinese Treebank's markup."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from elit_bert.corpus.limits import MAX_BRACKET_DEPTH, MAX_ROWS, MAX_SENTENCE_LENGTH
from elit_bert.corpus.lines import REPLACEMENT, Line, read_release_lines
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import Token

TRACE_TAG = "-NONE-"
_ITEM = re.compile(r"[()]|[^() \t\r]+")  # Not \s: a Chinese word can hold a full-width space.
_MARKUP = re.compile(r"\s*(<.*>\s*|\*x\*.*)?")  # SGML, or the Penn Treebank's copyright banner
_TREE_WITHIN_TAGS = re.compile(r"\s*<S\b[^<>()]*>\s*(\(.*\))\s*</S>\s*")
_ESCAPES = {
    **{"-LRB-": "(", "-RRB-": ")", "-LCB-": "{", "-RCB-": "}", "-LSB-": "[", "-RSB-": "]"},
    **{"\\/": "/", "\\*": "*"},
}
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)))


@dataclass
class Tree:
    """A node of a constituency tree: a phrase, or a tag with its word."""

    start: Line
    label: str = ""
    word: str | None = None
    children: list["Tree"] = field(default_factory=list)

    def __str__(self) -> str:
        """Write the tree on one line, with the traces and function tags that converters need."""
        return f"({self.label} {self.word or ' '.join(map(str, self.children))})"

    def leaves(self) -> Iterator["Tree"]:
        """Yield the nodes that have a word, traces included."""
        if self.word is not None:
            yield self
        for child in self.children:
            yield from child.leaves()

    def sentence(self) -> Sentence:
        """Return the words without traces, and their tags without function tags."""
        leaves = [leaf for leaf in self.leaves() if leaf.label != TRACE_TAG]
        tokens = [Token(unescape(leaf.word or ""), xpos=_bare_tag(leaf.label)) for leaf in leaves]
        return Sentence(tokens, source=self.start.source, line=self.start.number)


def unescape(word: str) -> str:
    """Undo the treebank's escapes, so that `-LRB-` is a bracket again."""
    return _ESCAPE.sub(lambda match: _ESCAPES[match[0]], word)


def _bare_tag(label: str) -> str:
    return label if label[0] in "-=" else re.split("[-=]", label)[0]  # NN-SHORT, but -LRB-


def read_trees(path: Path, may_be_gb: bool = True) -> Iterator[Tree]:
    """Yield a file's trees. It may be UTF-8 or, like the Chinese Treebank 5.1, GB."""
    return parse_trees(read_release_lines(path, may_be_gb))


def read(lines: Iterable[Line]) -> Iterator[Sentence]:
    """Yield the tagged words of each tree as a sentence."""
    return filter(len, (tree.sentence() for tree in parse_trees(lines)))


def parse_trees(lines: Iterable[Line]) -> Iterator[Tree]:
    """Yield the trees in some lines, skipping the markup between them."""
    open_nodes: list[Tree] = []
    brackets = length = 0  # of the open tree
    for line in lines:
        if tagged := _TREE_WITHIN_TAGS.fullmatch(line.text):
            line = line._replace(text=tagged[1])
        if not open_nodes and _MARKUP.fullmatch(line.text.replace(REPLACEMENT, "")):
            continue
        if open_nodes and re.fullmatch(r"\s*</?S\b[^()]*>\s*", line.text):
            break
        for item in (match[0] for match in _ITEM.finditer(line.text)):
            brackets, length = brackets + (item == "("), length + len(item)
            if tree := _add_item(item, line, open_nodes):
                brackets = length = 0
                yield tree
            elif brackets > MAX_ROWS or length > MAX_SENTENCE_LENGTH:
                raise open_nodes[0].start.error(
                    f"the tree that begins here has over {MAX_ROWS:,} nodes "
                    f"or {MAX_SENTENCE_LENGTH:,} characters"
                )
    if open_nodes:
        raise open_nodes[0].start.error("the tree that begins here lacks a closing bracket")


def _add_item(item: str, line: Line, open_nodes: list[Tree]) -> Tree | None:
    """Add a bracket, label or word, and return the tree if that completes it."""
    if not open_nodes and item != "(":
        raise line.error(f"{item[:40]!r} stands outside any tree")
    node = open_nodes[-1] if open_nodes else None
    if node is None or item == "(":
        child = Tree(line)
        if node and node.word is not None:
            raise line.error(f"a bracket opens after the word {node.word[:40]!r}; is a ) missing?")
        if len(open_nodes) >= MAX_BRACKET_DEPTH:
            raise open_nodes[0].start.error(
                f"the tree that begins here is never closed, or over {MAX_BRACKET_DEPTH} deep"
            )
        if node:
            node.children.append(child)
        open_nodes.append(child)
    elif item == ")":
        if node.word is None and not node.children:
            raise line.error(f"the bracket ({node.label}) holds no word")
        open_nodes.pop()
        return None if open_nodes else node
    elif node.children or node.word is not None:
        raise line.error(f"the word {item[:40]!r} has no tag of its own")
    elif node.label:
        node.word = item
    else:
        node.label = item
    return None
