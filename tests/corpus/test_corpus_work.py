"""From a folder or a spreadsheet to a word table: folders, metadata and identifiers."""

import csv
import io
import json
import os
import re
import subprocess
import sys
from functools import partial

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

import elit_bert
from elit_bert import ElitBertError, InputError, Sentence
from elit_bert.cli.main import main
from elit_bert.corpus import resumable
from elit_bert.corpus.formats.documents import Fields
from elit_bert.corpus.reading import Reader
from tests.corpus.test_damaged_input import seeded
from tests.support import ROOT, assert_valid_ud, tabbed

TEXTS = {
    "austen/ch01.txt": "She took the letter.  He didn't\n   read it.\n\nIt was =1 day.\n",
    "bront\u00eb  c/ch01.txt": "We took a walk.\n",
    "notes.md": "Rain fell.\n",
}
POSTS = [
    {"id": 7, "text": "We left. They came.", "year": 1999, "start": "=1+1"},
    {"id": 7, "text": "Go!", "tags": ["a", 1.50], "year": None},
    {"id": "007", "text": "It shut.", "author": " Ann\nLee "},
]
TREE = tabbed("""
    1 the the DET _ _ 2 det _ _
    2 cat cat NOUN _ _ 3 nsubj _ _
    3 saw see VERB _ _ 0 root _ _
    4 the the DET _ _ 5 det _ _
    5 dog dog NOUN _ _ 3 obj _ _
""")


@pytest.fixture(scope="module")
def fast():
    return elit_bert.load("english-fast")


@pytest.fixture
def folder(tmp_path):
    for name, text in TEXTS.items():
        (tmp_path / "corpus" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "corpus" / name).write_text(text, "utf-8")
    return tmp_path / "corpus"


@pytest.fixture
def posts(file):
    return file("".join(json.dumps(post) + "\n" for post in POSTS), "posts.jsonl")


def documents(source, **options):
    items = Reader(**options).read_items(source, has_segmenter=True)
    return list(dict.fromkeys(item.document for item in items))


def as_text(path):
    return pandas.read_csv(path, dtype=str, keep_default_na=False)


def test_a_folders_texts_are_named_by_their_paths(folder, caplog):
    for name in ("README.md", ".hidden/a.txt", "notes.md~", "scan.pdf", "__MACOSX/a.txt"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(b"\xff\x00")
    (folder / "earlier.conllu").write_text(TREE)
    (folder / "authors.csv").write_text("file,author\nch01.txt,Austen\n")
    (folder / "manifesto.txt").write_text("We rose.")
    (folder / "austen/loop").symlink_to(folder)
    assert documents(folder) == sorted([*TEXTS, "manifesto.txt"])
    assert all(name in caplog.text for name in ("README", "scan.pdf", "earlier", "authors.csv"))
    assert documents([folder / "austen", folder / "notes.md"])[0] == f"{folder}/austen/ch01.txt"


@pytest.mark.parametrize(
    ("options", "further"),
    [
        ({"fields": Fields("body")}, ["p1"]),
        ({"lines": "sentence"}, []),
        ({"format": "raw"}, []),
    ],
)
def test_no_flag_makes_a_folder_lose_texts_or_read_results(options, further, folder, file):
    (folder / "posts.csv").write_text("id,body\np1,We left.\n")
    (folder / "study.jsonl").write_text('{"title": "Letters"}\n')
    for name in ("out.conllu", "out.jsonl", "out.csv"):
        elit_bert.convert(file(TREE), folder / name)
    assert documents(folder, **options) == [*TEXTS, *further]
    with pytest.raises(InputError, match="is a word table"):
        elit_bert.to_pandas(folder / "out.csv")


def test_a_named_files_ids_have_its_folders_only_if_they_must(folder, monkeypatch):
    monkeypatch.chdir(folder)
    for files, expected in (
        (["austen/ch01.txt"], "ch01.txt-1"),
        (list(TEXTS), "austen:ch01.txt-1"),
    ):
        assert next(Reader().read_items(files, has_segmenter=True)).name == expected


def test_a_folder_without_texts_is_read_as_corpora_or_refused(tmp_path):
    with pytest.raises(InputError, match="has no files of text"):
        documents(tmp_path)
    (tmp_path / "a.conllu").write_text(TREE)
    assert documents(tmp_path) == ["a.conllu"]
    (tmp_path / "b.csv").write_text("id,body\n1,We left.\n")
    with pytest.raises(InputError, match=r"b\.csv, line 1: there is no field 'text'"):
        documents(tmp_path)
    assert documents(tmp_path, fields=Fields("body")) == ["1"]


def test_outputs_within_the_folder_are_not_read_and_replace_no_text(folder, fast):
    tables = []
    for _ in range(2):
        elit_bert.predict_to(folder, folder / "words.csv", fast)
        elit_bert.predict_to(folder, folder / "all.jsonl", fast)
        elit_bert.predict_to(folder, models=fast, out_dir=folder / "parsed", to="tokenized")
        tables.append((folder / "words.csv").read_bytes())
        (folder / "parsed").rename(folder.parent / f"parsed{len(tables)}")
    assert tables[0] == tables[1]
    with pytest.raises(InputError, match="also an input"):
        elit_bert.predict_to(folder, folder / "notes.md", fast)


def test_out_dir_mirrors_the_folders(folder, fast, tmp_path):
    expected = [name.rpartition(".")[0] + ".conllu.gz" for name in TEXTS]
    for out, source in (("a", folder), ("b", [folder / name for name in TEXTS])):
        elit_bert.predict_to(source, models=fast, out_dir=tmp_path / out)
        written = sorted((tmp_path / out).rglob("*.gz"))
        assert [str(path.relative_to(tmp_path / out)) for path in written] == expected


@pytest.mark.parametrize("kind", ["folder", "file", "posts"])
def test_every_route_gives_the_same_table(kind, folder, posts, fast, tmp_path):
    source = {"folder": folder, "file": folder / "austen/ch01.txt", "posts": posts}[kind]
    found = list(elit_bert.predict(source, fast))
    assert_valid_ud(found, tmp_path / "valid.conllu")
    frame = elit_bert.to_pandas(found)
    assert frame.sent_id.nunique() == len(found) and frame.document.notna().all()
    for name in ("direct.csv", "all.conllu", "all.jsonl"):
        elit_bert.predict_to(source, tmp_path / name, fast)
    elit_bert.predict_to(source, models=fast, out_dir=tmp_path / "out")
    direct = (tmp_path / "direct.csv").read_bytes()
    for name in ("all.conllu", "all.jsonl", "out"):
        elit_bert.convert(tmp_path / name, tmp_path / "converted.csv")
        assert (tmp_path / "converted.csv").read_bytes() == direct
        pandas.testing.assert_frame_equal(elit_bert.to_pandas(tmp_path / name), frame)
    for old, new in (("jsonl", "conllu"), ("conllu", "jsonl")):
        elit_bert.convert(tmp_path / f"all.{old}", again := tmp_path / f"again.{new}")
        assert again.read_bytes() == (tmp_path / f"all.{new}").read_bytes()
    for number in (1, 2):
        elit_bert.predict_to(source, tmp_path / f"{number}.csv", fast, shard=f"{number}/2")
    assert (tmp_path / "1.csv").read_bytes() + (tmp_path / "2.csv").read_bytes() == direct
    if kind == "folder":
        assert all(r.form in TEXTS[r.document][r.start : r.end] for r in frame.itertuples())


def test_picked_sentences_keep_their_documents_and_changed_metadata(folder, fast, tmp_path):
    found = list(elit_bert.predict(folder, fast))
    picked = [found[1], found[-1], found[2]]
    picked[0].metadata["author"] = "Austen"
    elit_bert.write(picked, tmp_path / "hits.conllu")
    stated = [(s.document, s.spans(), s.metadata) for s in elit_bert.read(tmp_path / "hits.conllu")]
    assert stated == [(s.document, s.spans(), s.metadata) for s in picked]


def test_metadata_is_text_and_gets_columns_wherever_it_first_appears(posts, fast, tmp_path):
    assert [s.metadata for s in elit_bert.predict(posts, fast)][1:] == [
        {"year": "1999", "start": "=1+1"},
        {"tags": '["a", 1.5]', "year": ""},
        {"author": " Ann\nLee "},
    ]
    for name in ("words.csv", "words.parquet"):
        elit_bert.predict_to(posts, tmp_path / name, fast)
    elit_bert.write(elit_bert.predict(posts, fast), tmp_path / "streamed.parquet")
    guarded, exact = as_text(tmp_path / "words.csv"), pandas.read_parquet(tmp_path / name)
    assert list(exact.columns) == list(guarded.columns)
    assert list(exact.columns[-4:]) == ["year", "meta_start", "tags", "author"]
    assert (guarded.meta_start[0], exact.meta_start[0], exact.year[0]) == ("'=1+1", "=1+1", "1999")
    assert list(exact.document.unique()) == ["7", "007"] and exact.author.iloc[-1] == " Ann\nLee "
    assert exact["end"].dtype == "int64" and exact.author[0] is None
    assert exact.equals(pandas.read_parquet(tmp_path / "streamed.parquet"))
    for number in (1, 2):
        elit_bert.predict_to(posts, tmp_path / f"{number}.parquet", fast, shard=f"{number}/2")
    shards = [pandas.read_parquet(tmp_path / f"{number}.parquet") for number in (1, 2)]
    assert pandas.concat(shards, ignore_index=True).equals(exact)


def test_an_interrupted_parquet_job_resumes(file, tmp_path, monkeypatch):
    monkeypatch.setattr(resumable, "NOTE_SECONDS", 0)
    sentences = list(elit_bert.read(file(f"{TREE}\n# meta::a = 1\n{TREE}")))
    job = partial(resumable.open_output, tmp_path / "a.parquet", None, "job", fields=["a"])
    with pytest.raises(IndexError), job() as output:
        output.write(sentences[index] for index in (0, 2))
    with job() as output:
        assert output.written == 1
        output.write(sentences[1:])
    words = pandas.read_parquet(tmp_path / "a.parquet")
    assert list(zip(words.sent_id, words.a, strict=True)) == [("1", None)] * 5 + [("2", "1")] * 5


def test_a_spreadsheets_other_columns_are_metadata(file):
    path = file(";id;text;zip ;zip;\n0;a;Hi.;01234;x;\n1;b;Ho.\n", "a.csv")
    first, second = Reader().read_items(path, has_segmenter=True)
    assert first.metadata == {"column_1": "0", "zip": "01234", "zip_5": "x"}
    assert second.metadata == {"column_1": "1", "zip": "", "zip_5": ""}


AWKWARD = st.text('a =":#\\\t\r\n\u2028\u0301\xa0\u4e2d', max_size=6)


@seeded
@given(document=AWKWARD, metadata=st.dictionaries(AWKWARD, AWKWARD, max_size=3))
def test_any_metadata_comes_back_exactly(document, metadata, file):
    (sentence,) = elit_bert.read(file(TREE))
    sentence.document, sentence.metadata = document, metadata
    for name in ("a.conllu", "a.jsonl"):
        elit_bert.write([sentence], path := file("", name))
        (again,) = elit_bert.read(path)
        assert (again.document, again.metadata) == (document, metadata)


def test_metadata_at_a_documents_start_holds_for_all_of_it(file, tmp_path):
    text = f'# newdoc id = a\n# meta::title = "Emma"\n{TREE}\n{TREE}\n# newdoc\n{TREE}\n'
    found = list(elit_bert.read(file(text)))
    assert [s.metadata for s in found] == [{"title": '"Emma"'}] * 2 + [{}]
    elit_bert.write(found, tmp_path / "again.conllu")
    assert (tmp_path / "again.conllu").read_text().split() == text.split()


def test_a_pipe_to_a_pipe_streams_and_refuses_a_late_field(monkeypatch, capsys, file):
    piped = f"# meta::a = 1\n{TREE}\n# meta::b = 2\n{TREE}\n"
    monkeypatch.setattr(sys, "stdin", io.StringIO(piped))
    assert main(["convert", "-", "--to", "csv"]) == 2
    printed = capsys.readouterr()
    assert len(printed.out.splitlines()) == 6 and "a file with -o" in printed.err
    assert main(["convert", str(file(piped)), "--to", "csv"]) == 0
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert [(row["a"], row["b"]) for row in rows[4:6]] == [("1", ""), ("", "2")]


def test_our_json_lines_are_a_corpus(fast, file, tmp_path, capsys):
    gold, parsed = file(TREE, "gold.conllu"), tmp_path / "parsed.jsonl"
    elit_bert.predict_to(gold, parsed, fast, probabilities=True)
    (found,), (read,) = elit_bert.predict(gold, fast, probabilities=True), elit_bert.read(parsed)
    assert read.tokens == found.tokens and read[0].probabilities == found[0].probabilities
    assert elit_bert.evaluate(gold, parsed) == elit_bert.evaluate(gold, [found])
    assert main(["show", str(parsed)]) == 0 and "nsubj" in capsys.readouterr().out
    assert [doc.text for doc in elit_bert.to_spacy(parsed)] == ["the cat saw the dog"]
    assert next(elit_bert.predict(parsed, fast)).tokens == found.tokens


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"head": 3', '"head": 9', "the head 9 is out of range"),
        ('"id": 2', '"id": 4', "expected word ID 2, found 4"),
        ('"form": "cat"', '"form": null', "words.1.form"),
        ("}]", "", "Invalid JSON"),
    ],
)
def test_a_fault_in_our_json_lines_is_named(old, new, message, file):
    elit_bert.convert(file(TREE), path := file("", "a.jsonl"))
    path.write_text(path.read_text() + path.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"a.jsonl, line 2: .*{message}"):
        list(elit_bert.read(path))


def test_the_table_names_each_words_head(file):
    words = elit_bert.to_pandas(file(TREE))
    (row,) = words[(words.deprel == "obj") & (words.head_lemma == "see")].itertuples()
    assert (row.form, row.head_form, row.head_upos, row.sent_id) == ("dog", "saw", "VERB", "1")
    assert words.head_form.isna().tolist() == [False, False, True, False, False]


def test_parquet_needs_a_file_and_its_library(file, tmp_path, monkeypatch):
    elit_bert.write([], tmp_path / "empty.parquet")
    assert pandas.read_parquet(tmp_path / "empty.parquet").shape == (0, 18)
    with pytest.raises(InputError, match="Parquet is not text"):
        elit_bert.convert(file(TREE), "-", to="parquet")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ElitBertError, match="pip install pyarrow"):
        elit_bert.convert(file(TREE), tmp_path / "a.parquet")


def test_moving_about_a_tree(file):
    (sentence,) = elit_bert.read(file(TREE))
    the, cat, saw, _, dog = sentence
    assert sentence.children(saw) == [cat, dog] and sentence.children(the) == []
    assert sentence.head_of(the) is cat and sentence.head_of(saw) is None
    assert sentence.subtree(saw) == sentence.tokens and sentence.subtree(dog) == sentence[3:]
    saw.head = 1
    assert sentence.subtree(cat) == sentence.tokens
    twins = Sentence([elit_bert.Token("a", head=2), elit_bert.Token("a", head=2)])
    assert not twins.children(twins[0]) and len(twins.children(twins[1])) == 2
    with pytest.raises(InputError, match="'cat' is no Token of"):
        twins.head_of(cat)


def test_a_folder_is_read_one_file_at_a_time(folder):
    items = Reader().read_items(folder, has_segmenter=True)
    next(items)
    os.remove(folder / "notes.md")
    with pytest.raises(InputError, match=r"cannot read .*notes\.md"):
        list(items)


def test_the_recipe_prints_what_the_manual_shows(tmp_path, monkeypatch, capsys):
    manual = (ROOT / "docs/recipes.md").read_text("utf-8")
    section = manual.split("## From a folder of texts")[1].split("\n## ")[0]
    blocks, names = re.findall(r"^```(\w+)\n(.*?)^```", section, re.S | re.M), {}
    monkeypatch.chdir(tmp_path)
    for language, code in blocks:
        if language == "sh":
            script, _, command = code.partition("elit-bert ")
            subprocess.run(["bash", "-ec", script], check=True)
            assert main(command.split()) == 0
        elif language == "python":
            exec(code, names)
        else:
            assert capsys.readouterr().out == code
    assert len(blocks) == 8 and (tmp_path / "passive.pdf").read_bytes().startswith(b"%PDF")
    assert "obl:agent" in (tmp_path / "passive.tex").read_text("utf-8")
