"""Score a model's predictions, keeping each sentence's counts."""

from collections import Counter
from collections.abc import Sequence

from elit_bert.config import Config
from elit_bert.corpus.sentence import Sentence
from elit_bert.reproduce.datasets import Splits
from elit_bert.reproduce.results import AS_BIAFFINE, AS_OFFICIAL, TAGS, Scored
from elit_bert.reproduce.running.trivial import predict_trivially
from elit_bert.scoring.counts import Count, Counts
from elit_bert.scoring.scorers import count_sentence, percentages

# Those whose counts are kept for each sentence.
METRICS = {
    "tagger": ("xpos", "xpos_oov"),
    "tree": ("uas", "las"),
    "graph": ("uf", "lf"),
    "transition": ("las", TAGS, "las" + AS_BIAFFINE),
}
_JUDGED_COLUMN = {"tagger": "xpos", "tree": "head", "graph": "edges", "transition": "head"}


def measure(
    task: str, config: Config, splits: Splits, test: str, predicted: Sequence[Sentence]
) -> Scored:
    train, gold = splits.parts["train"], splits.parts[test]
    known = {token.form for sentence in train for token in sentence}
    counts, trivial = (
        [_count(task, config, *pair, known) for pair in zip(gold, system, strict=True)]
        for system in (predicted, predict_trivially(task, train, gold))
    )
    kept = [metric for metric in METRICS[task] if metric in counts[0]]
    return Scored(
        sentences=len(gold),
        file_sentences=splits.file_sizes[test],
        digest=splits.digests[test],
        scores=_scores(counts),
        trivial=_scores(trivial),
        lengths=_joined([len(sentence) for sentence in gold]),
        counts={m: _joined([n for found in counts for n in found[m]]) for m in kept},
        labels=_count_labels(gold, predicted) if task == "graph" else {},
    )


def _count(task: str, config: Config, gold: Sentence, system: Sentence, known: set[str]) -> Counts:
    scorer, tags = config.training.scorer, config.transition.tags
    by_column = count_sentence(gold, system, scorer, known)
    counts = by_column[_JUDGED_COLUMN[task]]
    if task == "transition":
        counts[TAGS] = by_column[tags][tags]
        if scorer == "ptb":
            again = count_sentence(gold, system, "conllx")["head"]
            counts |= {metric + AS_BIAFFINE: count for metric, count in again.items()}
    if scorer == "semeval16-edges":
        official = count_sentence(gold, system, "semeval16")["edges"]
        counts |= {metric + AS_OFFICIAL: official[metric] for metric in METRICS[task]}
    return counts


def _scores(counts: Sequence[Counts]) -> dict[str, float]:
    by_metric = {
        metric: zip(*(each[metric] for each in counts), strict=True) for metric in counts[0]
    }
    return percentages({metric: Count(*map(sum, both)) for metric, both in by_metric.items()})


def _count_labels(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> dict[str, str]:
    expected, found = (
        {
            (number, word, edge)
            for number, sentence in enumerate(side)
            for word, token in enumerate(sentence)
            for edge in token.word_edges
        }
        for side in (gold, predicted)
    )
    tallies = [Counter(e.label for *_, e in edges) for edges in (expected & found, expected, found)]
    return {label: _joined([tally[label] for tally in tallies]) for label in sorted(tallies[1])}


def _joined(numbers: Sequence[int]) -> str:
    return " ".join(map(str, numbers))
