"""Train the Chinese models, put them into the package, and score them.

`chinese-large` is a segmenter and a joint model on frozen BERT. `chinese` is its student without a
transformer, and also learns from text that `chinese-large` labels. Each step resumes, and one that
has finished is not repeated. The model card names the data that `ELIT_BERT_DATA` must hold.
"""

from pathlib import Path
from typing import Any

import elit_bert
from building import data_path, include, print_scores, read_arguments
from chinese_treebank import SCRIPTS, dev_sentences, gold, pud, training_sentences
from elit_bert import Model, Sentence
from elit_bert.embeddings.bert.families import CHINESE_BERT
from elit_bert.training.distillation import HeldOutText
from elit_bert.training.train import ON_TRANSFORMER

_PACKAGE_FOLDER = Path(elit_bert.__file__).with_name("chinese")
_RAW_TEXTS = ("cmrc2018", "cpp", "drcd", "ntrex", "wikipedia", "xquad")
# A segmenter stores each pair of characters that it has seen. Those of all the text take 6 MB.
_SEGMENTER_STRIDE = 3

# Every sentence is there in two scripts, so an epoch reads it twice, and most words count twice.
_LARGE = {
    "segmenter": ON_TRANSFORMER | {"inputs.layers": "3-4", "inputs.min_count": 3},
    "joint": {
        "inputs.layers": "5-10",
        "inputs.word_size": 32,
        "inputs.min_count": 5,
        # A run with these two on, and with dropout of 0.3 to 0.4, had 0.4 less LAS on dev.
        "inputs.given_size": 0,
        "head.single_relations": False,
        "head.distances": True,
        "training.epochs": 12,
    },
}
# The teacher's text is so long that little dropout is needed.
_STUDENT = {
    "segmenter": {
        "inputs.word_size": 64,
        "inputs.spelling_size": 4,
        "inputs.unknown_rate": 0.02,
        "encoder.input_dropout": 0.05,
        "encoder.size": 96,
        "encoder.dropout": 0.05,
        "training.epochs": 8,
        "training.eval_steps": 1000,
        "training.learning_rate": 0.004,
    },
    "joint": {
        "inputs.word_size": 48,
        "inputs.spelling_size": 24,
        "inputs.min_count": 10,
        "inputs.unknown_rate": 0.1,
        "inputs.given_size": 0,
        "encoder.input_dropout": 0.1,
        "encoder.layers": 3,
        "encoder.size": 128,
        "encoder.dropout": 0.05,
        "encoder.tagging_size": 0,
        "head.lexicon": False,  # Nearly every lemma is its word, and a lexicon takes 1 MB.
        "head.single_relations": False,
        "head.distances": True,
        "head.arc_size": 128,
        "head.label_size": 64,
        "head.dropout": 0.05,
        "training.epochs": 14,
        "training.teacher_ratio": 4,
    },
}


def _folders(name: str) -> list[Path]:
    """Return where the package keeps a pipeline's segmenter and joint model."""
    return [_PACKAGE_FOLDER / name.replace("chinese", task) for task in ("segmenter", "joint")]


def _test_sets() -> dict[str, list[Sentence]]:
    return {f"GSD, {script}": gold("test", script) for script in SCRIPTS} | {"PUD": pud()}


def _train(task: str, out: Path, silver: list[Sentence], **options: Any) -> Model:
    train = [*training_sentences(), *silver]
    model: Model = elit_bert.train(task, train, out / task, dev=dev_sentences(), **options)
    return model


def train_large(task: str, results: Path) -> Model:
    """Train the segmenter or the joint model of `chinese-large`, as `task` says, under `results`.

    Integers fill the cache faster. The stored model uses them only where they suit the device.
    """
    out, settings = results / "chinese-large", _LARGE[task]
    model = _train(task, out, [], bert=CHINESE_BERT, int8=True, settings=settings)
    description = model.description
    on_any_device = {"inputs.int8": False, "inputs.int8_prediction": True}
    description.config = description.config.updated(on_any_device)
    return model


def train_students(results: Path, texts: list[Path]) -> list[Model]:
    """Train a segmenter and a joint model on the treebank, and on model-labelled `texts`.

    The teacher's segmenter divides the texts once, under `results`, and both students learn from
    those words.
    """
    out, teacher = results / "chinese", elit_bert.load(_folders("chinese-large"))
    files = [out / "words" / f"{text.parent.name}.conllu" for text in texts]
    for text, file in zip(texts, files, strict=True):
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            elit_bert.predict_to(text, file, teacher.models[0], format="raw", lines="paragraph")
    scored = [*pud(), *(s for part in ("dev", "test") for x in SCRIPTS for s in gold(part, x))]
    held_out = HeldOutText(scored)
    words = [s for file in files for s in elit_bert.read(file) if s not in held_out]
    words = words[::_SEGMENTER_STRIDE]
    segmenter = _train("segmenter", out, words, settings=_STUDENT["segmenter"])
    options = {"teacher": teacher, "text": files, "test": scored, "settings": _STUDENT["joint"]}
    return [segmenter, _train("joint", out, [], bert="none", **options)]


def main() -> None:
    arguments = read_arguments(__doc__, ["chinese-large", "chinese"])
    for name in arguments.models:
        if name == "chinese-large":
            models = [train_large(task, arguments.results) for task in _LARGE]
        else:
            texts = [data_path(f"raw-chinese/{source}/text.txt") for source in _RAW_TEXTS]
            models = train_students(arguments.results, texts)
        for model, folder in zip(models, _folders(name), strict=True):
            include(model, folder, with_transformer=False)
        print_scores(name, _test_sets(), _folders(name))


if __name__ == "__main__":
    main()
