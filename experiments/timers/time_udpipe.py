"""UDPipe 1's side. Arguments: train MODEL CORPUS.conllu, or time MODEL SENTENCES.json BEAM."""

import json
import sys
import time
from pathlib import Path

from ufal import udpipe


def train(model: Path, corpus: Path) -> None:
    reader, error = udpipe.InputFormat.newConlluInputFormat(), udpipe.ProcessingError()
    reader.setText(corpus.read_text(encoding="utf-8"))
    sentences = udpipe.Sentences()
    while reader.nextSentence(sentence := udpipe.Sentence(), error):
        sentences.append(sentence)
    once = "iterations=1"
    content = udpipe.Trainer.train(
        "morphodita_parsito", sentences, udpipe.Sentences(), "none", once, once, error
    )
    if error.occurred():
        sys.exit(error.message)
    (partial := model.with_suffix(".partial")).write_bytes(content)
    partial.replace(model)


def measure(path: Path, text: Path, beam: str) -> float:
    model, sentences = udpipe.Model.load(str(path)), json.loads(text.read_bytes())
    started = time.perf_counter()
    for forms in sentences:
        sentence = udpipe.Sentence()
        for form in forms:
            sentence.addWord(form)
        if not (model.tag(sentence, "") and model.parse(sentence, f"beam_search={beam}")):
            sys.exit(f"UDPipe failed on: {' '.join(forms)}")
    return time.perf_counter() - started


if __name__ == "__main__":
    action, model_file, data, *rest = sys.argv[1:]
    if action == "train":
        train(Path(model_file), Path(data))
    else:
        print(measure(Path(model_file), Path(data), *rest))
