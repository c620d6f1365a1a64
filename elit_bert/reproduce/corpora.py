"""Find the open corpora: in `ELIT_BERT_DATA`, else by a checked download into the cache."""

import csv
import logging
import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from elit_bert.errors import InputError, UnavailableError
from elit_bert.storage.cache import cache_folder
from elit_bert.storage.download import HostUnreachableError, download

log = logging.getLogger(__name__)

MANIFEST = Path(__file__).with_name("corpora.tsv")
_DEFAULT_HOST = "https://raw.githubusercontent.com"


class CorpusFile(NamedTuple):
    corpus: str
    name: str


class CorpusFinder:
    def __init__(self, manifest: Path = MANIFEST, may_download: bool = True) -> None:
        with manifest.open(encoding="utf-8", newline="") as rows:
            self._entries = {
                CorpusFile(row["corpus"], PurePosixPath(row["path"]).name): row
                for row in csv.DictReader(rows, delimiter="\t")
            }
        self._may_download = may_download
        self._host = (os.environ.get("ELIT_BERT_MIRROR") or _DEFAULT_HOST).rstrip("/")
        self._folder = None
        if folder := os.environ.get("ELIT_BERT_DATA"):
            self._folder = Path(folder).expanduser()
            if not self._folder.is_dir():
                raise InputError(f"ELIT_BERT_DATA is {folder}, which is not a folder")

    def find_all(self, files: Sequence[CorpusFile]) -> list[Path] | None:
        """Return the files, or None as soon as one cannot be had."""
        paths = []
        for file in files:
            if (path := self.find(file)) is None:
                return None
            paths.append(path)
        return paths

    def find(self, file: CorpusFile) -> Path | None:
        """A corpus that has a folder in `ELIT_BERT_DATA` is never mixed with downloads."""
        entry = self._entries[file]
        if self._folder and (own := self._folder / file.corpus).is_dir():
            return next((p for p in (own / file.name, own / entry["path"]) if p.is_file()), None)
        target = cache_folder("corpora", *file)
        if not self._may_download:
            return target if target.is_file() else None
        url = "/".join((self._host, entry["github_repo"], entry["commit"], entry["path"]))
        try:
            download(url, target, entry["git_blob_sha1"])
        except UnavailableError as error:
            log.warning("%s", error)
            self._may_download = not isinstance(error, HostUnreachableError)
            return None
        return target
