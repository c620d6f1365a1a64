"""Downloads that check themselves."""

import hashlib
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

from elit_bert.errors import UnavailableError
from elit_bert.progress import progress_bar
from elit_bert.storage.atomic import atomic_path

TIMEOUT_SECONDS = 10


class HostUnreachableError(UnavailableError):
    """The server did not answer at all, so asking it for other files is pointless."""


def git_blob_sha1(path: Path) -> str:
    content = path.read_bytes()
    return hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()


def download(url: str, target: Path, blob_sha1: str) -> None:
    """Make `target` the file with this git blob SHA-1, fetching it unless it already is."""
    if target.is_file() and git_blob_sha1(target) == blob_sha1:
        return
    try:
        response = urlopen(url, timeout=TIMEOUT_SECONDS)
    except HTTPError as error:
        raise UnavailableError(f"cannot download {url}: {error}") from None
    except (OSError, HTTPException) as error:
        raise HostUnreachableError(f"cannot download {url}: {error}") from None
    with response, atomic_path(target) as partial:
        bar = progress_bar(target.name, response.length, unit="B", unit_scale=True)
        try:
            with partial.open("wb") as output, bar:
                while block := response.read(1 << 16):
                    bar.update(output.write(block))
        except (TimeoutError, ConnectionError, HTTPException) as error:
            raise UnavailableError(f"the download of {url} broke off: {error}") from None
        if (found := git_blob_sha1(partial)) != blob_sha1:
            raise UnavailableError(f"{url} has checksum {found}, not {blob_sha1}; discarded")
