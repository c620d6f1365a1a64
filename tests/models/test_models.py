import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

import elit_bert
from elit_bert import InputError, Sentence
from elit_bert.corpus.contents import tree_fault
from elit_bert.gluon.backend import choose_context, device_fault, mx, named_parameters, to_tensors
from elit_bert.training.concealment import without_private_labels
from tests.gluon.support import network_of
from tests.reference.random_bert import write_random_bert
from tests.support import DEV, METRIC, SAMPLE, TASKS, TEST, TRAIN, tabbed

every_task = pytest.mark.parametrize("task", TASKS)
every_preset = pytest.mark.parametrize("preset", ["fast", "paper"])
needs_gpu = pytest.mark.skipif(choose_context("auto").device_type != "gpu", reason="no GPU")
every_device = pytest.mark.parametrize("device", ["cpu:1", pytest.param("gpu", marks=needs_gpu)])
BRIEFLY = {"training.steps": 30, "training.learning_rate": 0.01}
NO_DROPOUT = dict.fromkeys(
    ("inputs.token_dropout", "encoder.input_dropout", "encoder.dropout", "head.dropout"), 0
)


def sentences(path=TEST):
    return list(elit_bert.read(path))


def loss_of(model, batch):
    arrays = model.loss_arguments(batch, model.featurizer.examples(batch))
    return network_of(model)(*to_tensors(arrays, model.runtime.context))


@every_task
@every_preset
@every_device
def test_a_model_learns_and_predicts_the_same_after_loading(
    task, preset, device, bert, train_small, tmp_path
):
    corpus = sentences(TRAIN)[:16]
    settings = NO_DROPOUT | {"training.steps": 200, "encoder.size": 48, "inputs.min_count": 1}
    uses_sgd = (task, preset) == ("tagger", "paper")
    settings |= {"training.learning_rate": 0.25 if uses_sgd else 0.01}
    model = train_small(task, settings, corpus, dev=corpus, preset=preset, bert=bert, device=device)
    predicted = list(model.predict(corpus))
    assert elit_bert.evaluate(corpus, predicted)[METRIC[task]] > 90
    moved = shutil.move(tmp_path / "model", tmp_path / "moved")
    for runtime in ("mxnet", "onnx"):
        loaded = elit_bert.load(moved, runtime=runtime, device=device)
        assert list(loaded.predict(sentences())) == list(model.predict(sentences()))


@every_task
@every_preset
def test_hybridized_equals_imperative(task, preset, bert, train_small):
    # A rate too small to drop anything still keeps the step-by-step LSTM in use.
    recurrent = {"encoder.recurrent_dropout": 1e-9 if preset == "paper" else 0}
    model = train_small(task, BRIEFLY | NO_DROPOUT | recurrent, preset=preset, bert=bert)
    outcomes = []
    for hybridized in (True, False):
        network_of(model).hybridize(hybridized)
        with mx.autograd.record():
            loss = loss_of(model, sentences()[:5])
        loss.backward()
        learned = [p for p in named_parameters(network_of(model)).values() if p.grad_req != "null"]
        gradients = [parameter.grad().asnumpy().ravel() for parameter in learned]
        outcomes.append(
            (loss.asscalar(), np.concatenate(gradients), list(model.predict(sentences())))
        )
    (loss, gradients, predicted), (plain_loss, plain_gradients, plain_predicted) = outcomes
    assert loss == pytest.approx(plain_loss, rel=1e-4)
    assert_allclose(gradients, plain_gradients, atol=1e-4)
    assert predicted == plain_predicted


def test_a_wide_parser_learns_and_repeats_with_the_compiled_lstm(train_small):
    corpus = sentences(TRAIN)[:16]
    settings = NO_DROPOUT | {"encoder.size": 256, "inputs.min_count": 1}
    settings |= {"training.steps": 60, "training.learning_rate": 0.005}
    first, second = (
        train_small("tree", settings, corpus, out, dev=corpus, preset="paper", device="cpu:1")
        for out in ("first", "second")
    )
    assert '"Custom"' in network_of(first).encoder._cached_graph[1].tojson()
    assert elit_bert.evaluate(corpus, first.predict(corpus))["las"] > 80
    np.testing.assert_equal(first.weights(), second.weights())


@every_task
def test_training_and_prediction_run_as_graphs(task, train_small):
    network = network_of(train_small(task, preset="paper"))
    head = network.heads[0]
    scorers = [head.emission] if task == "tagger" else [head.arcs]
    assert all(block._cached_op for block in (network, network.encoder, *scorers))


@every_task
@every_preset
def test_a_sentence_is_analysed_alike_alone_and_in_a_batch(task, preset, bert, train_small):
    model = train_small(task, BRIEFLY, preset=preset, bert=bert)
    batch = sentences()
    assert list(model.predict(batch)) == [next(model.predict([sentence])) for sentence in batch]


@every_task
def test_padding_adds_nothing_to_the_loss(task, train_small):
    model = train_small(task, BRIEFLY)
    learned = without_private_labels(sentences(TRAIN))
    single_headed = [s for s in learned if all(len(token.edges) == 1 for token in s)]
    batch = [min(single_headed, key=len), max(single_headed, key=len)]
    alone = [loss_of(model, [sentence]).asscalar() for sentence in batch]
    expected = np.average(alone, weights=list(map(len, batch)))
    assert loss_of(model, batch).asscalar() == pytest.approx(expected, rel=1e-4)


@every_task
def test_unknown_annotation_adds_nothing_to_the_loss(task, train_small):
    blank = Sentence.from_forms(["We", "left", "."])
    assert loss_of(train_small(task), [blank]).asscalar() == pytest.approx(0, abs=1e-5)


@every_task
def test_fast_reads_only_forms_and_changes_only_its_columns(task, train_small):
    model, gold = train_small(task, BRIEFLY), sentences()
    from_forms = model.predict(sentence.forms for sentence in gold)
    for original, predicted, bare in zip(gold, model.predict(gold), from_forms, strict=True):
        expected = original.copy().clear(["edges"] if task == "tree" else [])
        for token, source in zip(expected, bare, strict=True):
            for column in model.columns:
                setattr(token, column, getattr(source, column))
        assert predicted == expected
    assert gold == sentences()


@every_task
@every_preset
def test_the_three_variants_get_different_inputs(task, preset, bert, train_small):
    variants = [({}, "none"), ({"inputs.words": False}, bert), ({}, bert)]
    found = []
    for settings, name in variants:
        model = train_small(
            task, settings | {"training.steps": 1}, preset=preset, bert=name, force=True
        )
        found.append(("words" in model.featurizer.shapes, model.featurizer.frozen_size))
    assert found == [(True, 0), (False, 16), (True, 16)]


def test_no_input_at_all_is_refused(train_small):
    with pytest.raises(InputError, match="needs --bert"):
        train_small("tree", {"inputs.words": False})


@every_task
def test_one_word_and_very_long_sentences(task, bert, train_small):
    corpus = [*sentences(TRAIN), *[Sentence([one_word()])] * 30]
    model = train_small(task, BRIEFLY | {"training.batch_words": 30}, corpus, bert=bert)
    given = [["Yes"], ["rain"] * 300, [], ["\u00ad", "_", "#"]]
    predicted = list(model.predict(given))
    assert [sentence.forms for sentence in predicted] == given
    words = [token for sentence in predicted for token in sentence]
    assert all(t.has(c) or (t.form, c) == ("_", "lemma") for t in words for c in model.columns)
    assert not any(map(tree_fault, predicted))


def one_word():
    return elit_bert.Token(
        "Go", "go", "VERB", "VB", head=0, deprel="root", edges=(elit_bert.Edge(0, "root"),)
    )


def test_only_the_root_gets_the_root_label(train_small):
    for sentence in train_small("tree").predict(sentences()):
        assert [token.deprel == "root" for token in sentence] == [t.head == 0 for t in sentence]


def test_prediction_streams(train_small):
    def endless():
        while True:
            yield ["We", "left", "."] * 10

    assert len(next(train_small("tagger").predict(endless()))) == 30


def test_the_tagger_gives_both_tags_under_fast_and_the_finest_under_paper(train_small):
    assert train_small("tagger").columns == ["upos", "xpos", "lemma"]
    assert train_small("tagger", preset="paper", force=True).columns == ["xpos", "lemma"]


def test_a_model_says_which_column_it_lacks(train_small, caplog):
    parser = train_small("tree", preset="paper")
    assert parser.requires == ["lemma", "xpos"]
    with pytest.raises(InputError, match='"We left" has no lemmas'):
        list(parser.predict([["We", "left"]]))
    list(parser.predict([*sentences(), ["We", "left"]]))
    assert '"We left" has no XPOS tags' in caplog.text


def test_paper_takes_forms_where_there_are_no_lemmas_and_follows_a_tagger(train_small):
    corpus = sentences(TRAIN)
    for token in (token for sentence in corpus for token in sentence):
        token.lemma = "_"
    parser = train_small("tree", corpus=corpus, preset="paper")
    with pytest.raises(InputError, match=r"no XPOS tags.*run a tagger first"):
        list(parser.predict([["We", "left"]]))
    (parsed,) = elit_bert.predict([["We", "left"]], [train_small("tagger", out="tagger"), parser])
    assert all(token.has("xpos") and token.has("head") for token in parsed)


def test_static_vectors_travel_with_the_model(train_small, file, tmp_path):
    words = sorted({token.lemma.lower() for sentence in sentences(TRAIN) for token in sentence})
    rows = np.random.default_rng(0).normal(size=(len(words), 5))
    path = file("".join(f"{w} {' '.join(map(str, r))}\n" for w, r in zip(words, rows, strict=True)))
    model = train_small("tree", BRIEFLY, preset="paper", vectors=path)
    assert "words" not in model.featurizer.shapes
    frozen = model.featurizer.batch(model.featurizer.examples([Sentence([one_word()])]))["frozen"]
    assert_allclose(frozen[:, 0], [np.zeros(5), rows[words.index("go")] / rows.std()], rtol=1e-4)
    path.unlink()
    shutil.rmtree(tmp_path / "cache")
    assert list(elit_bert.predict(TEST, tmp_path / "model")) == list(model.predict(sentences()))


@pytest.mark.parametrize("format", ["sdp2014", "sdp2015", "semeval16"])
def test_the_graph_parser_works_in_each_graph_format(format, train_small, tmp_path):
    train, test, output = (tmp_path / name for name in ("train", "test", "output"))
    elit_bert.convert(SAMPLE / "zh-train.conllu", train, to=format)
    elit_bert.convert(SAMPLE / "zh-test.conllu", test, to=format)
    model = train_small("graph", BRIEFLY | {"training.steps": 100}, train, dev=test)
    elit_bert.write(elit_bert.predict(test, model), output)
    assert next(elit_bert.read(output, format=format)).format == format
    assert 30 < elit_bert.evaluate(test, output)["lf"] < 100


def test_a_prediction_is_never_lost_to_the_input_format(train_small, tmp_path):
    elit_bert.convert(DEV, tmp_path / "dev.sdp", to="sdp")
    elit_bert.write(elit_bert.predict(tmp_path / "dev.sdp", train_small("tree")), tmp_path / "out")
    assert all(token.has("head") for s in elit_bert.read(tmp_path / "out") for token in s)


def test_a_new_graph_drops_empty_nodes_with_a_warning(train_small, file, caplog):
    path = file(tabbed("1 Go _ _ _ _ _ _ 1.1:dep _\n1.1 x _ _ _ _ _ _ 0:root _"))
    (sentence,) = elit_bert.predict(path, train_small("graph"))
    assert (sentence.extra_rows, sentence[0].edges) == ([], (elit_bert.Edge(0, "root"),))
    assert "empty nodes" in caplog.text


def test_a_model_is_weights_and_json_and_is_checked_on_loading(train_small, tmp_path):
    bert, folder = write_random_bert(tmp_path / "bert"), tmp_path / "model"
    train_small("tree", bert=bert)
    names = {path.name for path in folder.glob("[!.]*")}
    arrays = {"weights.safetensors", "onnx-graphs.safetensors"}
    assert names == {"curve.svg", "log.jsonl", "model.json", "run.json", *arrays}

    moved = shutil.move(bert, tmp_path / "elsewhere")
    with pytest.raises(InputError, match="name another with --bert"):
        elit_bert.load(folder)
    assert elit_bert.load(folder, bert=moved).task == "tree"
    with pytest.raises(InputError, match="is not the BERT"):
        elit_bert.load(folder, bert=write_random_bert(tmp_path / "other", seed=1))

    (folder / "weights.safetensors").write_bytes(b"half")
    with pytest.raises(InputError, match=r"weights\.safetensors is damaged"):
        elit_bert.load(folder, bert=moved)
    description = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(description | {"format_version": 99}))
    with pytest.raises(InputError, match="upgrade"):
        elit_bert.load(folder)


def test_the_trial_step_passes_on_a_working_device_only():
    assert device_fault(mx.cpu(1)) is None
    assert device_fault(mx.gpu(99))
    with pytest.raises(InputError, match="MXNet sees"):
        choose_context("gpu:99")
