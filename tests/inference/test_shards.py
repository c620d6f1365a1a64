"""However the input is divided, the output is that of one run."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import elit_bert
from elit_bert.corpus.formats.table import FORMATS
from elit_bert.models import annotator
from tests.corpus.test_damaged_input import seeded
from tests.samples import CONLL_2003, CONLLU, CUPT, SDP_2015

INPUTS = {
    "documents": [
        "".join(json.dumps({"text": f"We saw {n}. It ran.\n\nNo."}) + "\n" for n in "ab")
    ],
    "tokenized": ["we left .\nthey came too .\n"],
    "columns": [CONLL_2003],
    "cupt": [CUPT * 3],
    "mixed": [SDP_2015, CONLLU, "We left. So did they.\n"],
    "empty": [""],
}


def output(paths, pipeline, out, **options):
    elit_bert.predict_to(paths, out, pipeline, **options)
    return out.read_bytes()


def joined(total, *arguments, **options):
    return b"".join(output(*arguments, shard=f"{n + 1}/{total}", **options) for n in range(total))


@pytest.fixture(autouse=True)
def quick_digests(monkeypatch):
    """No job resumes here, and hashing the weights for each shard would take most of the time."""
    monkeypatch.setattr("elit_bert.inference.predict.file_digest", str)


@pytest.mark.parametrize("to", [n for n, kind in FORMATS.items() if kind.render and not kind.pack])
def test_shards_join_in_every_format(to, english, file, tmp_path):
    job = ([file(INPUTS["documents"][0], "a"), file(CONLLU, "b")], english, tmp_path / "out")
    assert joined(3, *job, to=to) == output(*job, to=to)


@pytest.mark.parametrize("name", INPUTS)
@settings(seeded, max_examples=4)
@given(
    total=st.integers(2, 5),
    block=st.integers(1, 20),
    batch=st.integers(1, 20),
    suffix=st.sampled_from(["", ".sdp", ".csv"]),
)
def test_shard_block_and_batch_sizes_do_not_matter(
    name, total, block, batch, suffix, english, file, tmp_path
):
    paths = [file(text, str(number)) for number, text in enumerate(INPUTS[name])]
    job = (paths, english, tmp_path / f"out{suffix}")
    format = "tokenized" if name == "tokenized" else None
    whole = output(*job, format=format)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(annotator, "BLOCK_WORDS", block)
        assert joined(total, *job, format=format, batch_words=batch) == whole
