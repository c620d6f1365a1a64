"""Time a transition parser and UDPipe 1 in turn, on one core and the same sentences.

Both tag and parse word forms that are already in memory; loading is not timed. UDPipe is
installed in an environment of its own in the cache, and trained for one iteration at its
default sizes, which is enough for timing. Run it on an idle machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import elit_bert
from elit_bert.storage.cache import cache_folder, file_digest

TIMERS = Path(__file__).with_name("timers")
UDPIPE = "ufal.udpipe==1.4.0.1"
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def peer_python(requirement: str) -> Path:
    folder = cache_folder("peers", requirement)
    python, marker = folder / "bin" / "python", folder / "installed"
    if not marker.exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", requirement], check=True)
        marker.touch()
    return python


def seconds(*command: object) -> float:
    finished = subprocess.run(
        list(map(str, command)), env=os.environ | _ONE_THREAD, stdout=subprocess.PIPE, check=True
    )
    return float(finished.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True, help="from `train transition`")
    parser.add_argument("--train", type=Path, required=True, help="its CoNLL-U training file")
    parser.add_argument("--test", type=Path, required=True)
    parser.add_argument("--beams", type=int, nargs="+", default=[1, 32])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    peer = [peer_python(UDPIPE), TIMERS / "time_udpipe.py"]
    peer_model = cache_folder("peers", f"{file_digest(arguments.train)}.udpipe")
    if not peer_model.exists():
        subprocess.run([*peer, "train", peer_model, arguments.train], check=True)
    commands = (
        [sys.executable, TIMERS / "time_elit_bert.py", arguments.model],
        [*peer, "time", peer_model],
    )
    sentences = [sentence.forms for sentence in elit_bert.read(arguments.test)]
    words = sum(map(len, sentences))
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.NamedTemporaryFile("w", suffix=".json") as text:
        json.dump(sentences, text)
        text.flush()
        for beam in arguments.beams:
            rounds = [
                [words / seconds(*command, text.name, beam) for command in commands]
                for _ in range(arguments.repeats)
            ]
            ours, theirs = map(median, zip(*rounds, strict=True))
            rates = f"elit_bert {ours:,.0f}, UDPipe 1 {theirs:,.0f} words a second"
            print(f"beam {beam}: {rates}; ratio {ours / theirs:.2f}", flush=True)


if __name__ == "__main__":
    main()
