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


def download(url: str, target: Path, blob_sha1: str | None = None) -> None:
    """Fetch a file unless it is there. Without its git blob SHA-1, only its length is checked."""
    if target.is_file() and (blob_sha1 is None or git_blob_sha1(target) == blob_sha1):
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
        if response.length:  # what was announced but never came
            raise UnavailableError(f"the download of {url} broke off {response.length} bytes early")
        if response.headers.get_content_type() == "text/html":
            raise UnavailableError(f"{url} gave a web page, not the file")
        if blob_sha1 and (found := git_blob_sha1(partial)) != blob_sha1:
            raise UnavailableError(f"{url} has checksum {found}, not {blob_sha1}; discarded")
