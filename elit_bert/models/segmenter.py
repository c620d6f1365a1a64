"""A segmenter: it turns paragraphs into sentences, and lets sentences through."""

import re
from collections.abc import Iterator, Sequence

from elit_bert.corpus.paragraphs import Paragraph
from elit_bert.corpus.sentence import BLANK, NO_SPACE, ExtraRow, Sentence, Token
from elit_bert.inputs.windows import plan_windows
from elit_bert.models.network_model import NetworkModel
from elit_bert.models.options import Options
from elit_bert.tasks.segmenter.atoms import JOINED, Atom, as_tokens, find_atoms
from elit_bert.tasks.segmenter.splits import Split
from elit_bert.tasks.segmenter.task import INSIDE, LAST, WINDOW

_SPACE = re.compile(r"\s")
_LONGEST_TOKEN = 1500  # With one more atom, it is still within the limit on a word.


class Segmenter(NetworkModel):
    @property
    def columns(self) -> list[str]:
        return []

    @property
    def requires(self) -> list[str]:
        return []

    @property
    def reads_text(self) -> bool:
        return True

    def annotate(self, sentences: Sequence[Sentence], options: Options) -> None:
        """Sentences are segmented already."""

    def segment(self, paragraphs: Sequence[Paragraph], options: Options) -> list[list[Sentence]]:
        atoms = [find_atoms(paragraph.text) for paragraph in paragraphs]
        windows, kept = [], []
        for paragraph, its_atoms in zip(paragraphs, atoms, strict=True):
            labelled: list[Token] = []
            for start, stop, first, last in plan_windows(len(its_atoms), WINDOW):
                windows.append(Sentence(as_tokens(paragraph.text, its_atoms[start:stop])))
                labelled += windows[-1].tokens[first - start : last - start]
            kept.append(labelled)
        super().annotate(windows, options)
        spaces = bool(self.description.labels["within tokens"])
        return [
            list(_sentences(*each, spaces)) for each in zip(paragraphs, atoms, kept, strict=True)
        ]


def _sentences(
    paragraph: Paragraph, atoms: list[Atom], labels: list[Token], allow_spaces: bool
) -> Iterator[Sentence]:
    text = _SPACE.sub(" ", paragraph.text)
    sentence, begun, first, count = Sentence([]), 0, 0, 0  # of the sentence, and of the token
    line, counted = paragraph.line, 0
    for index, (atom, label) in enumerate(zip(atoms, labels, strict=True)):
        is_final = index + 1 == len(atoms)
        may_go_on = label.upos == JOINED or (
            allow_spaces and text[atom.end + 1 : atom.end + 2].strip()
        )
        is_short = atom.end - atoms[first].start < _LONGEST_TOKEN
        if label.xpos == INSIDE and may_go_on and is_short and not is_final:
            continue
        _add_token(sentence, text[atoms[first].start : atom.end], label)
        first = index + 1
        if label.deprel == LAST or is_final:
            start, count = atoms[begun].start, count + 1
            line, counted = line + paragraph.text.count("\n", counted, start), start
            sentence.source, sentence.line = paragraph.source, line
            sentence.offset = paragraph.offset + start
            sentence.comments = [
                f"# sent_id = {paragraph.number}-{count}",
                f"# text = {text[start : atom.end]}",
            ]
            if count == 1:
                sentence.comments.insert(0, "# newpar")
            yield sentence
            sentence, begun = Sentence([]), first


def _add_token(sentence: Sentence, form: str, label: Token) -> None:
    misc = NO_SPACE if label.upos == JOINED else BLANK
    words = None if label.xpos == INSIDE else Split.from_label(label.xpos).apply(form)
    if not words or len(words) == 1:
        sentence.tokens.append(Token(form, misc=misc))
        return
    numbers = f"{len(sentence) + 1}-{len(sentence) + len(words)}"
    sentence.extra_rows.append(ExtraRow(len(sentence), (numbers, form, *[BLANK] * 7, misc)))
    sentence.tokens += map(Token, words)
