import socket

import pytest

from elit_bert import InputError
from elit_bert.data.finder import CorpusFile, CorpusFinder

CONTENT = b"hello\n"
BLOB_SHA1 = "ce013625030ba8dba906f756967f9e9ca394464a"  # from `git hash-object`
FILE = CorpusFile("toy", "a.conllu")


@pytest.fixture
def manifest(file, server, monkeypatch):
    monkeypatch.setenv("ELIT_BERT_MIRROR", server.url)
    (server.folder / "maker/repo/abc/train").mkdir(parents=True)
    (server.folder / "maker/repo/abc/train/a.conllu").write_bytes(CONTENT)
    header = "corpus\tpath\tgithub_repo\tcommit\tgit_blob_sha1\n"
    return file(f"{header}toy\ttrain/a.conllu\tmaker/repo\tabc\t{BLOB_SHA1}\n")


def test_a_file_is_downloaded_once_and_again_if_damaged(manifest, server):
    path = CorpusFinder(manifest).find(FILE)
    assert CorpusFinder(manifest).find(FILE).read_bytes() == CONTENT
    assert server.requests == ["/maker/repo/abc/train/a.conllu"]
    path.write_bytes(b"hel")
    assert CorpusFinder(manifest).find(FILE).read_bytes() == CONTENT


def test_a_wrong_checksum_leaves_nothing(manifest, server, tmp_path, caplog):
    (server.folder / "maker/repo/abc/train/a.conllu").write_bytes(b"other\n")
    assert CorpusFinder(manifest).find(FILE) is None
    assert "checksum" in caplog.text
    assert not list((tmp_path / "cache/corpora/toy").iterdir())


def test_an_unreachable_host_is_tried_once(manifest, monkeypatch, caplog):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # Bound but not listening.
        monkeypatch.setenv("ELIT_BERT_MIRROR", f"http://127.0.0.1:{closed.getsockname()[1]}")
        finder = CorpusFinder(manifest)
        assert [finder.find(FILE), finder.find(FILE)] == [None, None]
    assert caplog.text.count("cannot download") == 1


def test_the_data_folder_comes_first(manifest, server, tmp_path, monkeypatch):
    monkeypatch.setenv("ELIT_BERT_DATA", str(tmp_path / "data"))
    with pytest.raises(InputError, match="not a folder"):
        CorpusFinder(manifest)
    (tmp_path / "data/toy").mkdir(parents=True)
    (tmp_path / "data/toy/a.conllu").write_text("mine")
    assert CorpusFinder(manifest).find(FILE).read_text() == "mine"
    assert server.requests == []
