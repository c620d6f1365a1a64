"""Print the seconds that a model takes. Arguments: MODEL SENTENCES.json BEAM."""

import json
import sys
import time
from pathlib import Path

import elit_bert

if __name__ == "__main__":
    folder, text, beam = sys.argv[1:]
    model, sentences = elit_bert.load(folder, device="cpu"), json.loads(Path(text).read_bytes())
    list(model.predict([["Warm", "up"]], beam=int(beam)))  # Compiled code loads on first use.
    started = time.perf_counter()
    list(model.predict(sentences, beam=int(beam)))
    print(time.perf_counter() - started)
