"""The commands `data check` and `data prepare`, each as one function."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from elit_bert.console import visible
from elit_bert.corpus.folders import PathLike
from elit_bert.corpus.limits import MAX_WORDS, Limits
from elit_bert.corpus.reading import Reader
from elit_bert.data.licensed import RELEASES
from elit_bert.errors import InputError
from elit_bert.parallel.threads import set_threads
from elit_bert.storage.files import cache_folder, data_folder


def check_data(
    files: PathLike | Sequence[PathLike],
    *,
    vectors: PathLike | None = None,
    bert: PathLike | None = None,
    max_words: int = MAX_WORDS,
    format: str | None = None,
    encoding: str | None = None,
) -> str:
    """Report what to know about a corpus before training on it.

    Args:
        files: The training file, then any dev and test files.
        vectors: A file or name of static vectors, to report how many words they cover.
        bert: A transformer's name or folder, to report how many words have an unknown subword.
        max_words: Longer sentences are listed as too long.
        format: The files' format. By default it is detected.
        encoding: The files' encoding. By default it is UTF-8.

    Returns:
        The report as text: counts, labels, invalid trees, likely typos and shared sentences.
    """
    from elit_bert.data.check import check_files

    reader, names = (
        Reader(format, encoding),
        [files] if isinstance(files, PathLike) else files,
    )
    corpora = {str(name): list(reader.read(name)) for name in names}
    vectors, bert = (None if name is None else str(name) for name in (vectors, bert))
    return "\n".join(map(visible, check_files(corpora, Limits(max_words), vectors, bert)))


def prepare_data(
    release: str,
    source: PathLike | None = None,
    *,
    out: PathLike | None = None,
    jar: PathLike | None = None,
    head_rules: PathLike | None = None,
    converted: Sequence[PathLike] = (),
    keep_tags: bool = False,
    lemma_corpus: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> None:
    """Turn a licensed release into the splits that the papers use.

    Args:
        release: `ptb`, `ctb`, `sdp2015` or `semeval2016`.
        source: The folder of the unpacked release.
        out: Where the splits go. By default that is `ELIT_BERT_DATA`, or else the cache.
        jar: The converter to dependencies: Stanford Parser 3.3.0 for `ptb`, Penn2Malt for `ctb`.
        head_rules: A file for Penn2Malt that replaces the paper's rules, Zhang and Clark's.
        converted: Training, dev and test files that you have converted, in place of `jar`.
        keep_tags: For `ptb`, keep the given tags and lemmas, and do not predict them.
        lemma_corpus: For `ptb`, a corpus to learn lemmas from. By default it is UD English EWT.
        settings: Settings of the taggers that predict the tags, such as `{"training.epochs": 5}`.
        device: `auto`, `cpu`, `gpu` or `gpu:N`.
        threads: The number of CPU threads. By default every usable CPU gets one.
    """
    if release not in RELEASES:
        raise InputError(f"unknown release {release!r}; choose from {', '.join(RELEASES)}")
    set_threads(threads)
    from elit_bert.data.jackknife import Jackknife
    from elit_bert.data.prepare import Preparation

    Preparation(
        release,
        _path(source),
        _path(out) or data_folder() or cache_folder("corpora"),
        None if keep_tags else Jackknife(cache_folder("jackknife"), dict(settings or {}), device),
        _path(jar),
        _path(head_rules),
        list(map(Path, converted)),
        _path(lemma_corpus),
    ).run()


def _path(name: PathLike | None) -> Path | None:
    return None if name is None else Path(name)
