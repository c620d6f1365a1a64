import json
import shutil

import pytest

import elit_bert
from elit_bert import InputError
from elit_bert.cli.main import main
from tests.support import DEV, SMALL, TRAIN

TEXT = "We saw the cat. The dog ran."


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("pipeline")
    settings = [f"--set={key}={value}" for key, value in SMALL.items()]
    data = ["--train", str(TRAIN), "--dev", str(DEV), "--bert", "none", "--seed", "4"]
    assert main(["train", "pipeline", *data, *settings, "--max-minutes=9", "--out", str(out)]) == 0
    return out


def test_one_folder_takes_raw_text_to_trees(folder, file, tmp_path):
    moved = shutil.copytree(folder, tmp_path / "moved")
    found = elit_bert.load(moved)(TEXT)
    assert [sentence.text for sentence in found] == ["We saw the cat.", "The dog ran."]
    assert all(token.has(c) for s in found for token in s for c in ("lemma", "upos", "head"))
    assert [s.tokens for s in elit_bert.predict(file(TEXT), moved)] == [s.tokens for s in found]


def test_its_models_share_the_seed_and_the_time(folder):
    configs = [model.description.config.training for model in elit_bert.load(folder).models]
    assert [config.seed for config in configs] == [4, 4]
    assert sum(config.max_minutes for config in configs) == pytest.approx(9)


def test_a_single_model_is_no_pipeline(folder, tmp_path):
    with pytest.raises(InputError, match="holds a single model"):
        elit_bert.train("pipeline", TRAIN, folder / "joint", bert="none")
    with pytest.raises(InputError, match=r"needs a segmenter model, but .* holds a joint model"):
        elit_bert.train("pipeline", TRAIN, tmp_path, init=folder / "joint")


@pytest.mark.parametrize(
    ("task", "name"), [("joint", None), ("joint", "english"), ("pipeline", "english-fast")]
)
def test_training_goes_on_from_a_pipeline(task, name, folder, tmp_path):
    init = name or folder
    elit_bert.train(task, TRAIN, tmp_path, dev=DEV, init=init, settings={"training.steps": 1})
    earlier, later = (elit_bert.load([each]).models[-1] for each in (init, tmp_path))
    assert set(earlier.description.labels["xpos"]) <= set(later.description.labels["xpos"])
    assert earlier.description.config.encoder == later.description.config.encoder
    assert later.description.config.training.learning_rate == 0.001


def test_exporting_a_pipeline_names_its_models(folder):
    for name in (folder, "english"):
        with pytest.raises(InputError, match=r"one of its models: .*segmenter or .*joint$"):
            elit_bert.export(name)


def test_it_names_no_folder_outside_itself(tmp_path):
    (tmp_path / "pipeline.json").write_text(json.dumps({"models": ["../other"]}))
    with pytest.raises(InputError, match=r"pipeline\.json is damaged"):
        elit_bert.load(tmp_path)
