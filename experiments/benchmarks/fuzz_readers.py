"""Give our readers damaged files. Each must end in a result or in our own error, and soon.

Whatever is read is also written in every format, checked, scored, drawn and now and then parsed.
A file that causes anything else is kept in --out, and the exit status is then 1. It needs Unix.
"""

import argparse
import gzip
import io
import logging
import os
import random
import re
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, NoReturn

import elit_bert
from elit_bert import ElitBertError, Sentence
from elit_bert.corpus.formats.table import FORMATS, INPUT_FORMATS, OUTPUT_FORMATS
from elit_bert.corpus.limits import Limits
from elit_bert.corpus.raw_text import LINES
from elit_bert.corpus.reading import Reader
from elit_bert.corpus.rendering import render_corpus
from elit_bert.corpus.writing import encode
from elit_bert.data.check import check_files
from elit_bert.embeddings.flair import open_char_model
from elit_bert.embeddings.static import open_vectors
from elit_bert.transition.clusters import read_clusters

_ROOT = Path(__file__).parents[2]
_CPU_SECONDS, _MEMORY = 30, 6 << 30  # for one file; of address space
_TEXTS = {
    "a.conllu": "# newdoc id = d\n# sent_id = a\n# text = Don't go.\n# offsets = 4:13\n"
    "1-2\tDon't\t_\t_\t_\t_\t_\t_\t_\t_\n1\tDo\tdo\tAUX\tVB\tA=B\t3\taux\t3:aux\t_\n"
    "2\tn't\tnot\tPART\tRB\t_\t3\tadvmod\t3.1:advmod\t_\n"
    "3\tgo\tgo\tVERB\tVB\t_\t0\troot\t0:root\tSpaceAfter=No\n3.1\tgo\t_\t_\t_\t_\t_\t_\t3:conj\t_\n"
    "4\t.\t.\tPUNCT\t.\t_\t3\tpunct\t3:punct\t_\n\n",
    "a.cupt": "# global.columns = ID FORM HEAD X:Y\n1-2\tim\t_\t*\n1\tin\t2\t1\n2\tdem\t0\t*\n\n",
    "a.ner": "-DOCSTART- -X- -X- O\n\nIda NNP B-NP B-PER\nsang VBD B-VP O\n\n# # O O\n",
    "a.iob": "# id = 1\n1\tIda\tB-PER\t-\n2\tsang\tO\t-\n\n",
    "a.tsv": 'Word\tEntity\nIda\tB-PER\n""""\tO\n\tO\n\t\n上\tB_LOC\n海\tI_LOC\n","\tO\n\n',
    "a.bio": 'O,","\nB-PER,Ida\nO,sang\n,\n',
    "a.conll": "1\tIda\tIda\tNNP\tPERSON\t2\tnsubj\n2\tran\trun\tVBD\tO\t0\tROOT\n\n",
    "a.ptb": "( (S (NP-SBJ (DT The) (NN dog))\n (VP (VBD ran) (NP (-NONE- *)))) )\n",
    "a.txt": "Mrs. Li didn’t pay $7,500 at http://a.example/b.\nShe left 👍🏽\n\n先\n生が来た。\n",
    "a.jsonl": '{"id": "a", "text": "We left.\\n\\nIt \\ud83d ran.", "x": [1.5, {}]}\n"Go!"\n',
    "a.json": '[\n {"id": 1, "text": "We left."},\n "Go!"\n]\n',
    "a.csv": 'id,text,x\r\na,"We said ""no"",\r\nand left.",1\r\nb,Go!,\r\n',
}
_PIECES = [
    *"\t\n\r #_-+|:.,;=\"'\\/()[]{}01a\0\x1a\x1b\x1c\x85\xa0²٣\u200b\u200d\u2028\u0301\ufeff😀",
    *("\n\n", "\t_", "-1", "1-2", "9-1", "0.1", "1.1", "9" * 30, "1e999", "nan", "null", "\\ud800"),
    *("#SDP 2015\n", "#20000001\n", "-DOCSTART-\n", "# global.columns = FORM\n", "# text = a\n"),
    *("# newdoc\n", "# doc_id = a\n", "# offsets = 1:2\n", "SpaceAfter=No", "text", "-NONE-"),
]
_JUNK = [
    *(piece.encode() for piece in _PIECES),
    b"",
    b"\xff",
    b"\xff\xfe",
    b"\x1f\x8b",
    b"\x7f" * 4,
]


class Seed(NamedTuple):
    name: str
    content: bytes
    exercise: Callable[[Path, random.Random], None]


def seeds() -> Iterator[Seed]:
    for name, text in _TEXTS.items():
        yield Seed(name, text.encode() * 2, exercise_text)
    corpus = list(elit_bert.read(_ROOT / "elit_bert/reproduce/sample/en-dev.conllu"))[:2]
    for format in (name for name, kind in FORMATS.items() if kind.render):
        yield Seed("a", "".join(render_corpus(corpus, format)).encode(), exercise_text)
    reference = _ROOT / "tests/reference"
    vectors = b"3 3\nthe 0.1 0.2 0.3\ncat -1 2e-1 0\n. . . 1 1 1\n"
    yield Seed("a.vec", vectors, exercise_vectors)
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("é.vec"), vectors, zipfile.ZIP_DEFLATED)
    yield Seed("a.zip", packed.getvalue(), exercise_vectors)
    yield Seed("a.bin", (reference / "fasttext.bin").read_bytes(), exercise_vectors)
    yield Seed("paths", b"0101\tthe\t9\n0110\tcat\t2\n", exercise_clusters)
    for file in sorted(reference.glob("flair-forward-*.pt")):
        yield Seed("a.pt", file.read_bytes(), exercise_flair)


def damage(content: bytes, other: bytes, draw: random.Random) -> bytes:
    """Edit bytes, cells or lines, splice in another file, or repeat a stretch many times."""
    for _ in range(draw.choice((1, 1, 1, 2, 3, 8))):
        unit = draw.choice((rb".", rb"[^\t\n ,]+|.", rb"[^\n]*\n|.+"))
        parts = re.findall(unit, content, re.DOTALL) or [b""]
        at, size = draw.randrange(len(parts)), draw.choice((0, 1, 1, 1, 2, 9, len(parts)))
        times = draw.choice((2, 3, 50, 3000)) if draw.random() < 0.3 else 2
        choices = (
            *(draw.choice(_JUNK), draw.choice(_JUNK), draw.choice(parts), draw.randbytes(1)),
            b"".join(parts[at : at + size])[:100] * times,
            draw.choice(other.splitlines(keepends=True)),
        )
        parts[at : at + size] = [draw.choice(choices)]
        content = b"".join(parts)
    if draw.random() < 0.03:
        packed = gzip.compress(content, mtime=0)
        return draw.choice((packed, packed[: draw.randrange(len(packed))]))
    return content


def exercise_text(path: Path, draw: random.Random) -> None:
    format = draw.choice(INPUT_FORMATS) if draw.random() < 0.25 else None
    encoding = draw.choice(("utf-16", "latin-1", "gbk")) if draw.random() < 0.03 else None
    lines = draw.choice(LINES) if draw.random() < 0.2 else None
    with suppress(ElitBertError):
        list(Reader(format, encoding, lines).read_items(path, has_segmenter=True))
    if draw.random() < 0.15 and path.stat().st_size < 5000:
        keep = draw.random() < 0.3
        with suppress(ElitBertError):
            found = elit_bert.predict(
                path, english(), format=format, encoding=encoding, lines=lines, keep_existing=keep
            )
            use(list(found), path, draw)
    use(list(elit_bert.read(path, format=format, encoding=encoding)), path, draw)


@cache
def english() -> "elit_bert.Pipeline":
    return elit_bert.load(runtime="onnx", threads=1)


def use(corpus: list[Sentence], path: Path, draw: random.Random) -> None:
    for format in draw.sample(OUTPUT_FORMATS, 5):
        with suppress(ElitBertError):
            list(map(encode, render_corpus(corpus, format)))
    with suppress(ElitBertError):
        elit_bert.evaluate(corpus, corpus)
    with suppress(ElitBertError):
        list(check_files({"a": corpus}, Limits(), None, None))
    with suppress(ElitBertError):  # This and the next also end so where their library is missing.
        list(elit_bert.to_spacy(corpus, vocabulary()))
    with suppress(ElitBertError):
        elit_bert.to_pandas(corpus)
    elit_bert.show(corpus, path.with_name("drawing"), to=draw.choice(("text", "svg")))


@cache
def vocabulary() -> object:
    return next(elit_bert.to_spacy([Sentence.from_forms(["a"])])).vocab


def exercise_vectors(path: Path, _: random.Random) -> None:
    open_vectors(path).lookup(["the", "unseen"])


def exercise_clusters(path: Path, _: random.Random) -> None:
    read_clusters(path)


def exercise_flair(path: Path, _: random.Random) -> None:
    open_char_model(path, "forward").encode("the cat")


class Hang(BaseException):
    """Raised when a case takes too long. No reader's `except Exception` can catch it."""


def _give_up(*_: object) -> NoReturn:
    raise Hang


def try_case(number: int, every: list[Seed], out: Path, findings: Counter[str]) -> None:
    draw = random.Random(number)
    seed = draw.choice(every)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ELIT_BERT_CACHE"] = folder
        path = Path(folder, seed.name)
        path.write_bytes(damage(seed.content, draw.choice(every).content, draw))
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
        try:
            with suppress(ElitBertError):
                seed.exercise(path, draw)
        except (Exception, Hang) as error:
            frames = traceback.extract_tb(error.__traceback__)
            ours = [frame for frame in frames if "elit_bert" in frame.filename] or frames
            kind = f"{type(error).__name__} at {ours[-1].filename}:{ours[-1].lineno}"
            if not findings[kind]:
                out.mkdir(parents=True, exist_ok=True)
                print(f"{kind}: {str(error)[:200]}", flush=True)
                print(f"  {shutil.copy(path, out / f'{number}-{seed.name}')}", flush=True)
            findings[kind] += 1
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="default: 30")
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--out", type=Path, default=Path("results/fuzzing"), metavar="DIR")
    arguments = parser.parse_args()
    logging.disable()
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGPROF, _give_up)
    every, number = list(seeds()), arguments.first
    english()
    resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, resource.getrlimit(resource.RLIMIT_AS)[1]))
    findings: Counter[str] = Counter()
    deadline = time.monotonic() + 60 * arguments.minutes
    while number == arguments.first or time.monotonic() < deadline:
        try_case(number, every, arguments.out, findings)
        number += 1
    print(
        f"{number - arguments.first:,} files in {time.process_time():,.0f} CPU seconds; "
        f"{findings.total()} failed, in {len(findings)} ways"
    )
    return int(bool(findings))


if __name__ == "__main__":
    sys.exit(main())
