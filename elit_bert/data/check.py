"""`data check`: what to know about a corpus before hours of training, and its likely typos."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from itertools import combinations, zip_longest
from typing import NamedTuple

from elit_bert.corpus.columns import (
    COLUMN_NAMES,
    ENHANCED_RELATIONS,
    RELATIONS,
    SPAN_COLUMNS,
    TAG_COLUMNS,
    UNIVERSAL_TAGS,
    main_relation,
)
from elit_bert.corpus.contents import is_projective, tree_fault
from elit_bert.corpus.formats.table import FORMATS, allows_several_roots
from elit_bert.corpus.limits import Limits
from elit_bert.corpus.sentence import Sentence, span_columns
from elit_bert.corpus.span_labels import label_fault, read_spans
from elit_bert.corpus.validation import MALFORMED_FEATS, WRONG_TEXT, Validator
from elit_bert.corpus.words import BLANK, Token

_RARE, _RARE_OUTSIDE_UD = 2, 5  # at most so many occurrences
_TIMES_AS_FREQUENT = 20
# Positional tags and lexical labels have many rare members, each a letter from another.
_RARE_IN_OPEN_SET, _RARE_SHARE_IN_OPEN_SET = 5, 0.15
_MOST_COMPARED = 500

_TYPOS = "likely typos"
_MOST_LISTED, _EXAMPLES = 100, 3  # More slips than the first are a habit, for which a few do.

Labels = dict[str, Counter[str]]  # by column
_LABELLED = (*TAG_COLUMNS, "deprel", "edges")
_LABELS_SHOWN, _SENTENCES_SHOWN = 60, 3


def find_typos(counts: Counter[str], universal: Collection[str] = ()) -> dict[str, str | None]:
    """Map each label that looks like a typo to what may have been meant.

    `universal` has the labels that Universal Dependencies allows in this column.
    """
    rare = [label for label, count in counts.items() if count <= _RARE and label not in universal]
    is_open = len(rare) > max(_RARE_IN_OPEN_SET, _RARE_SHARE_IN_OPEN_SET * len(counts))
    frequent = counts.most_common(_MOST_COMPARED)
    typos: dict[str, str | None] = {}
    for label in rare:
        for other, count in frequent:
            if count < _TIMES_AS_FREQUENT * counts[label]:
                break
            if _is_slip(label, other, is_open):
                typos[label] = other
                break
    return dict(_outside_ud(counts, universal)) | typos


def _outside_ud(
    counts: Counter[str], universal: Collection[str]
) -> Iterator[tuple[str, str | None]]:
    """Yield the rare labels that UD lacks, each with the nearest of UD's, if one is near."""
    outside = [label for label in counts if main_relation(label) not in universal]
    if 2 * sum(counts[label] for label in outside) > counts.total():
        return  # The corpus has labels of its own.
    mains = Counter[str]()
    for label in outside:
        mains[main_relation(label)] += counts[label]
    known = {each.lower(): each for each in sorted(universal)}
    for label in outside:
        if mains[main := main_relation(label)] <= _RARE_OUTSIDE_UD:
            slips = [each for each in known if _is_slip(main.lower(), each, is_open=False)]
            near = get_close_matches(main.lower(), slips or known, n=1)
            yield label, known[near[0]] + label.removeprefix(main) if near else None


def _is_slip(label: str, other: str, is_open: bool) -> bool:
    """Say whether `label` is `other` in another case, or with two neighbours swapped.

    In a closed set of labels, one wrong character counts too.
    """
    if label.lower() == other.lower():
        return True
    if abs(len(label) - len(other)) > 1:
        return False
    start = next(n for n, (a, b) in enumerate(zip_longest(label, other)) if a != b)
    ours, theirs = label[start:], other[start:]
    if len(ours) > 1 and ours[1::-1] + ours[2:] == theirs:
        return True
    if is_open or len(label) < 2:
        return False
    # Person=1 beside Person=3, or Case=Ins beside Case=Ine, is no slip.
    is_replaced = ours[1:] == theirs[1:] and "=" not in label[:start]
    return is_replaced or ours[1:] == theirs or ours == theirs[1:]


class _Column(NamedTuple):
    name: str
    values: Callable[[Token], Sequence[str]]
    universal: Collection[str] = ()


_COLUMNS = (
    _Column("UPOS", lambda token: [token.upos], UNIVERSAL_TAGS),
    _Column("XPOS", lambda token: [token.xpos]),
    _Column("feature", lambda token: token.feats.split("|")),
    _Column("label", lambda token: [token.deprel], RELATIONS),
    _Column("edge label", lambda token: [edge.label for edge in token.edges], ENHANCED_RELATIONS),
)


class SlipFinder:
    """Finds an annotator's likely mistakes, each with its line."""

    def __init__(self, corpus: Sequence[Sentence]) -> None:
        """Count the labels of the whole corpus, whichever file has them."""
        self._typos = []
        is_conllu = all(sentence.format == "conllu" for sentence in corpus)
        for column in _COLUMNS:
            counts = Counter(value for s in corpus for token in s for value in column.values(token))
            del counts[BLANK]
            if typos := find_typos(counts, column.universal if is_conllu else ()):
                self._typos.append((column, typos))

    def report(self, sentences: Sequence[Sentence]) -> Iterator[str]:
        """Yield the report's lines about one file."""
        yield from _section(_TYPOS, [line for s in sentences for line in self._typos_in(s)])
        if not sentences or sentences[0].format != "conllu":
            return
        faults: dict[str, list[str]] = defaultdict(list)
        validator = Validator()
        for sentence in sentences:
            for kind, detail, line in validator.faults(sentence):
                faults[kind].append(f"line {sentence.line + line}" + f": {detail}" * bool(detail))
        for kind in (MALFORMED_FEATS, WRONG_TEXT):
            yield from _section(kind, faults.pop(kind, []))
        for kind, lines in faults.items():
            yield from _section(f"not valid UD, with {kind}", lines, _EXAMPLES)

    def _typos_in(self, sentence: Sentence) -> Iterator[str]:
        for index, token in enumerate(sentence):
            for column, typos in self._typos:
                for value in filter(typos.__contains__, column.values(token)):
                    hint = f"; is it {typos[value]}?" if typos[value] else ", which UD lacks"
                    place = f"line {line_of_word(sentence, index)}"
                    yield f"{place}: {token.form!r} has the {column.name} {value}{hint}"


def _section(title: str, lines: Sequence[str], most: int = _MOST_LISTED) -> Iterator[str]:
    is_habit = len(lines) > most
    yield f"{title}: {len(lines):,}" + ", such as" * is_habit
    yield from (f"  {line}" for line in (lines[:_EXAMPLES] if is_habit else lines))


def line_of_word(sentence: Sentence, index: int) -> int:
    """Return the line of the file that holds a sentence's word, whose `index` counts from 0."""
    kind = FORMATS.get(sentence.format)
    if kind is None or kind.has_a_sentence_a_line:
        return sentence.line
    rows = index + sum(row.position <= index for row in sentence.extra_rows)
    if sentence.format == "semeval16":  # It has a row for each edge.
        rows = sum(max(1, len(token.edges)) for token in sentence.tokens[:index])
    return sentence.line + len(sentence.comments) + rows


def check_files(
    files: Mapping[str, Sequence[Sentence]], limits: Limits, vectors: str | None, bert: str | None
) -> Iterator[str]:
    """Yield the report's lines. The first file is the training file."""
    measures = _coverage_measures(vectors, bert)
    train, *_ = files
    slips = SlipFinder([sentence for sentences in files.values() for sentence in sentences])
    for name, sentences in files.items():
        findings = [*_counts(sentences), *_inventories(sentences), *_trees(sentences)]
        findings += _faulty_spans(sentences)
        findings += _lengths(sentences, limits)
        findings += slips.report(sentences)
        if name != train:
            findings += _unseen(files[train], sentences)
        words = [token.form for sentence in sentences for token in sentence]
        findings += [f"{title}: {measure(words):.2f}% of words" for title, measure in measures]
        yield name
        yield from (f"  {finding}" for finding in findings)
    for first, second in combinations(files, 2):
        known = {tuple(sentence.forms) for sentence in files[first]}
        shared = [sentence for sentence in files[second] if tuple(sentence.forms) in known]
        longest = sorted(shared, key=len, reverse=True)
        yield from _listed(f"sentences of {second} that are also in {first}", longest)


def _coverage_measures(
    vectors: str | None, bert: str | None
) -> list[tuple[str, Callable[[Iterable[str]], float]]]:
    from elit_bert.embeddings import coverage
    from elit_bert.embeddings.bert.checkpoint import find_checkpoint
    from elit_bert.embeddings.static import open_vectors

    measures: list[tuple[str, Callable[[Iterable[str]], float]]] = []
    if vectors and vectors != "none":
        measure = partial(coverage.covered, open_vectors(vectors))
        measures.append(("covered by the vectors", measure))
    if bert and bert != "none":
        measure = partial(coverage.unknown, find_checkpoint(bert))
        measures.append(("with [UNK] in the transformer", measure))
    return measures


def _counts(sentences: Sequence[Sentence]) -> Iterator[str]:
    tokens = [token for sentence in sentences for token in sentence]
    format = f" ({sentences[0].format})" if sentences else ""
    forms = len({token.form for token in tokens})
    yield f"sentences: {len(sentences):,}{format}; words: {len(tokens):,}, {forms:,} distinct"
    given = {c: sum(t.has(c) for t in tokens) for c in ("lemma", "feats", "head", *_LABELLED)}
    for column in span_columns(sentences):
        labels = (label for sentence in sentences for label in sentence.span_labels(column))
        given[column] = sum(label != BLANK for label in labels)
    if _has_spans_for_tags(sentences):
        del given["xpos"]
    shares = [f"{COLUMN_NAMES[c]} {n / len(tokens):.1%}" for c, n in given.items() if n]
    yield f"words with {', '.join(shares)}" if shares else "no annotation"


def _labels(sentences: Sequence[Sentence]) -> Labels:
    tokens = [token for sentence in sentences for token in sentence]
    labels = {c: Counter(getattr(t, c) for t in tokens) for c in _LABELLED if c != "edges"}
    labels["edges"] = Counter(edge.label for token in tokens for edge in token.word_edges)
    for counts in labels.values():
        del counts[BLANK]
    if _has_spans_for_tags(sentences):
        labels["xpos"].clear()
    present = span_columns(sentences)
    for column in SPAN_COLUMNS:
        spans = (span for s in sentences for span in read_spans(s.span_labels(column)))
        labels[column] = Counter(span.type or BLANK for span in spans if column in present)
    return labels


def _has_spans_for_tags(sentences: Sequence[Sentence]) -> bool:
    return all(s.has_unnamed_column for s in sentences) and bool(span_columns(sentences))


def _faulty_spans(sentences: Sequence[Sentence]) -> Iterator[str]:
    for column in span_columns(sentences):
        fault = partial(_span_fault, column)
        if faulty := list(filter(fault, sentences)):
            yield from _listed(f"sentences with faulty {COLUMN_NAMES[column]}", faulty, fault)


def _span_fault(column: str, sentence: Sentence) -> str | None:
    return label_fault(sentence.span_labels(column))


def _inventories(sentences: Sequence[Sentence]) -> Iterator[str]:
    for column, counts in _labels(sentences).items():
        if counts:
            yield _inventory(COLUMN_NAMES[column], counts)


def _inventory(title: str, counts: Counter[str]) -> str:
    shown = ", ".join(f"{label} {count}" for label, count in counts.most_common(_LABELS_SHOWN))
    return f"{title} ({len(counts)}): {shown}" + " ..." * (len(counts) > _LABELS_SHOWN)


def _unseen(train: Sequence[Sentence], sentences: Sequence[Sentence]) -> Iterator[str]:
    known = _labels(train)
    for column, counts in _labels(sentences).items():
        if new := Counter({label: n for label, n in counts.items() if label not in known[column]}):
            yield _inventory(f"{COLUMN_NAMES[column]} missing from training", new)
    forms = {token.form for sentence in train for token in sentence}
    if is_new := [token.form not in forms for sentence in sentences for token in sentence]:
        yield f"unseen in training: {sum(is_new) / len(is_new):.2%} of words"


def _trees(sentences: Sequence[Sentence]) -> Iterator[str]:
    if not (parsed := [s for s in sentences if any(token.has("head") for token in s)]):
        return
    valid = [sentence for sentence in parsed if _tree_fault(sentence) is None]
    whole = [sentence for sentence in valid if all(token.has("head") for token in sentence)]
    crossing = sum(not is_projective(sentence) for sentence in whole)
    incomplete = len(valid) - len(whole)
    yield f"trees: {len(whole):,}; non-projective: {crossing:,}; incomplete: {incomplete:,}"
    yield from _listed("invalid trees", [s for s in parsed if _tree_fault(s)], _tree_fault)


def _tree_fault(sentence: Sentence) -> str | None:
    return tree_fault(sentence, allows_several_roots(sentence))


def _lengths(sentences: Sequence[Sentence], limits: Limits) -> Iterator[str]:
    for sentence in sorted(sentences, key=len, reverse=True)[:_SENTENCES_SHOWN]:
        yield f"among the longest, with {len(sentence)} words: {sentence.describe()}"
    yield from _listed("too long", list(filter(limits.fault, sentences)), limits.fault)


def _listed(
    title: str, sentences: Sequence[Sentence], why: Callable[[Sentence], str | None] | None = None
) -> Iterator[str]:
    yield f"{title}: {len(sentences):,}"
    for sentence in sentences[:_SENTENCES_SHOWN]:
        yield f"  {sentence.describe()}" + (f": {why(sentence)}" if why else "")
