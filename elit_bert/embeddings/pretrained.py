"""Published word vectors and Flair models, fetched by name from their makers."""

import logging
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from elit_bert.errors import InputError, UnavailableError
from elit_bert.storage.cache import cache_folder, data_folder
from elit_bert.storage.download import download

log = logging.getLogger(__name__)

_FOLDER = "pretrained"
_NAMES = (
    "glove.6B.100d (also 50d, 200d, 300d), cc.zh.300 (also other languages), en_core_web_md "
    "(also zh, lg), news-forward, news-backward"
)
_SPACY_VERSION = "3.8.0"
_FLAIR_FOLDERS = (  # Flair's address of 2018, and its present one
    "https://s3.eu-central-1.amazonaws.com/alan-nlp/resources/embeddings",
    "https://flair.informatik.hu-berlin.de/resources/embeddings/flair",
)


class _Release(NamedTuple):
    folders: tuple[str, ...]  # addresses, tried in turn
    file: str
    member: str = ""
    conda_package: str | None = None


def _release(name: str) -> _Release | None:
    if re.fullmatch(r"glove\.6B\.(50|100|200|300)d", name):
        return _Release(("https://nlp.stanford.edu/data",), "glove.6B.zip", f"{name}.txt")
    if re.fullmatch(r"cc\.[a-z]{2,3}\.300", name):
        folder = "https://dl.fbaipublicfiles.com/fasttext/vectors-crawl"
        return _Release((folder,), f"{name}.bin.gz")
    if re.fullmatch(r"(en|zh)_core_web_(md|lg)", name):
        tag = f"{name}-{_SPACY_VERSION}"
        folder = f"https://github.com/explosion/spacy-models/releases/download/{tag}"
        package = f"spacy-model-{name}={_SPACY_VERSION}"
        return _Release((folder,), f"{tag}-py3-none-any.whl", conda_package=package)
    if match := re.fullmatch(r"news-(forward|backward)", name):
        return _Release(_FLAIR_FOLDERS, f"lm-news-english-{match[1]}-v0.2rc.pt")
    return None


def find_pretrained(name: str) -> Path:
    """Return the path that `name` is, or else that of the published file which it names."""
    if found := local_copy(name):
        return found
    if (release := _release(name)) is None:
        raise InputError(f"{name} does not exist, and is none of the names {_NAMES}")
    target = cache_folder(_FOLDER, release.file)
    mirror = os.environ.get("ELIT_BERT_MIRROR", "").rstrip("/")
    faults = []
    for folder in [f"{mirror}/{_FOLDER}"] if mirror else release.folders:
        log.info("downloading %s/%s", folder, release.file)
        try:
            download(f"{folder}/{release.file}", target)
            return target / release.member
        except UnavailableError as error:
            faults.append(str(error))
    unpacked = cache_folder(_FOLDER, name)
    if release.conda_package and not mirror and _from_conda_forge(release.conda_package, unpacked):
        return unpacked
    raise UnavailableError(
        f"{'; '.join(faults)}. If you have {release.file}, put it in $ELIT_BERT_DATA/{_FOLDER}/"
    )


def local_copy(name: str) -> Path | None:
    """Where `name` is on this machine, if it is."""
    path = Path(name).expanduser()
    if path.exists() or any(archive.is_file() for archive in path.parents):
        return path
    if release := _release(name):
        for root in filter(None, (data_folder(), cache_folder())):
            if (root / _FOLDER / name).is_dir():
                return root / _FOLDER / name
            if (root / _FOLDER / release.file).is_file():
                return root / _FOLDER / release.file / release.member
    return None


def _from_conda_forge(package: str, target: Path) -> bool:
    """Clusters that cannot reach GitHub often have a conda mirror."""
    if not (tool := next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)):
        return False
    log.info("fetching %s from conda-forge with %s", package, Path(tool).name)
    unfinished = target.with_name(f".{target.name}.{os.getpid()}.partial")
    flags = ("--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge")
    try:
        command = [tool, "create", "--prefix", str(unfinished), *flags, package]
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
        if finished.returncode:
            log.warning("%s failed: %s", Path(tool).name, finished.stderr.strip()[-300:])
            return False
        unfinished.rename(target)
        return True
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
