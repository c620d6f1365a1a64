import logging
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

import elit_bert
from elit_bert import InputError, Sentence, Token
from elit_bert.cli.main import main
from elit_bert.corpus.contents import tree_fault
from elit_bert.embeddings.static import open_vectors
from elit_bert.gluon.backend import to_tensor, to_tensors
from elit_bert.models.folder import read_result
from elit_bert.training import loop, transition
from elit_bert.transition import clusters
from elit_bert.transition.beam import Beam, follow
from elit_bert.transition.neural import UpperLayers
from elit_bert.transition.systems import FIRST_WORD, StateStore
from elit_bert.transition.tagger import Guesses
from tests.gluon.support import network_of
from tests.support import REFERENCE, TEST, TRAIN, tabbed

BRIEFLY = {
    "transition.first_size": 48,
    "transition.second_size": 32,
    "transition.beam": 4,
    "transition.perceptron_epochs": 1,
    "training.batch_sentences": 64,
}
LINEAR = {"transition.model": "linear"}
SLOW_DECAY = {"training.decay_epochs": 5}  # An epoch here is a few steps.
CONLL09 = """
1 Es es es PPER PDS a|b a 2 2 SB OA _ _ A0
2 regnet regnen regnet VVFIN VVFIN _ _ 0 0 ROOT ROOT Y regnen.1 _
3 . . . $. $. _ _ 0 2 PUNC PUNC _ _ _
"""


@pytest.fixture
def train(train_small):
    return lambda settings=None, **options: train_small(
        "transition", BRIEFLY | (settings or {}), **options
    )


def with_feats(path):
    sentences = list(elit_bert.read(path))
    for token in (token for sentence in sentences for token in sentence):
        token.feats = f"Kind={token.upos}|Long={len(token.form) > 3}"
    return sentences


@pytest.mark.parametrize(
    ("preset", "settings"),
    [
        ("fast", {"training.learning_rate": 0.01}),
        ("paper", {"transition.swap": True, "transition.weight_deviation": 0.1} | SLOW_DECAY),
        ("fast", LINEAR),
        ("fast", LINEAR | {"transition.integrated": False, "transition.swap": True}),
    ],
    ids=["fast", "paper-swap", "linear", "linear-pipelined-swap"],
)
def test_it_learns_and_parses_the_same_after_moving(preset, settings, train, tmp_path):
    corpus = list(elit_bert.read(TRAIN))[:40]
    longer = {"training.steps": 300, "transition.perceptron_epochs": 12, "inputs.min_count": 1}
    longer |= {"transition.perceptron_sentences": 4}
    model = train(longer | settings, corpus=corpus, dev=corpus, preset=preset, device="cpu:1")
    scores = elit_bert.evaluate(corpus, model.predict(s.forms for s in corpus))
    assert scores["las"] > 85 and scores["xpos"] > 90
    shutil.rmtree(tmp_path / "cache")
    loaded = elit_bert.load(shutil.move(tmp_path / "model", tmp_path / "moved"))
    given = [*(s.forms for s in elit_bert.read(TEST)), ["Yes"], [], ["rain"] * 300]
    for beam in (None, 1, 9):
        parsed = list(loaded.predict(given, beam=beam))
        assert parsed == list(model.predict(given, beam=beam))
        assert not any(map(tree_fault, parsed))
        assert all(token.has(c) for s in parsed for token in s for c in model.columns)
        assert parsed[:3] == [next(loaded.predict([forms], beam=beam)) for forms in given[:3]]


def test_dropout_drops_its_share_and_keeps_the_mean():
    mask = transition._dropout_mask(np.random.default_rng(0), (300, 300), 0.2)
    assert ((mask == 0).mean(), mask.mean()) == pytest.approx((0.2, 1), abs=0.01)


def test_the_precomputed_first_layer_equals_the_network(train, bert):
    corpus = with_feats(TRAIN)
    model = train({"transition.morph": True}, corpus=corpus, dev=corpus[:5], bert=bert)
    scorer, tokens = model.scorer, model.tokens(corpus[:9])
    assert list(tokens.sets) == ["morph", "ktags", "bert", "spelling"]
    # Reversed, the best tag is seldom the one that is shifted.
    tokens = tokens._replace(candidates=tokens.candidates[:, ::-1].copy())
    derivations = list(model.coder.derivations(corpus[:9], tokens).values())
    actions = np.concatenate(derivations)
    data = transition.GoldStateData(
        transition.ParserData(model, tokens, derivations, [], None), scorer
    )
    noise = ("inputs.unknown_rate", "transition.input_dropout", "transition.dropout")
    model.description.config = model.description.config.updated(dict.fromkeys(noise, 0))
    arrays = data.arguments(range(len(actions)), np.random.default_rng(0))
    loss = network_of(model)(*to_tensors(arrays, model.runtime.context))

    store = StateStore.empty(len(actions) + 20, tokens.candidates)
    states = follow(model.coder.system, store, tokens.borders, actions)
    scorer.prepare(tokens, is_greedy=True)
    logs = to_tensor(scorer.score(store, states), model.runtime.context).log_softmax().asnumpy()
    assert loss.asscalar() == pytest.approx(-logs[np.arange(len(actions)), actions].mean(), 1e-5)


def test_the_gpus_scoring_equals_the_cpus(train):
    model = train(device="cpu:1")
    actions = model.coder.system.actions
    perceptron = np.random.default_rng(1).normal(0, 0.1, (80 + actions, actions))
    sums = np.random.default_rng(0).normal(size=(7, 48)).astype(np.float32)
    outputs = []
    on_onnx = elit_bert.load(model.folder, runtime="onnx").networks
    for networks, on_cpu in ((model.networks, True), (model.networks, False), (on_onnx, False)):
        layers = UpperLayers(networks, on_cpu)
        layers.set_perceptron(np.split(perceptron, [48, 80]))
        outputs.append(
            np.hstack(
                [
                    *layers.forward(sums.copy()),
                    layers.perceptron_scores(*layers.forward(sums.copy())),
                ]
            )
        )
    assert_allclose(outputs[1:], [outputs[0]] * 2, atol=1e-5)


def test_equations_2_and_3(train):
    corpus = with_feats(TRAIN)
    model = train({"transition.morph": True}, corpus=corpus, dev=corpus[:5])
    sentence = Sentence([Token("a", feats="Kind=DET|Long=False|New=1"), Token("b")])
    guesses = Guesses(
        np.array([[3, 1], [0, 2]], np.int32), np.array([[0.7, 0.2], [0.5, 0.4]], "f4")
    )
    morph, ktags = (x[FIRST_WORD:] for x in model.coder.tokens([sentence], guesses).sets.values())
    names = model.description.vocabularies["morph"]
    assert {names[v]: morph[0, v] for v in morph[0].nonzero()[0]} == {
        "Kind=DET": 0.5,
        "Long=False": 0.5,
    }
    assert not morph[1].any() and not ktags[:, 4:].any()
    assert_allclose(ktags[:, :4], [[0, 0.2, 0, 0.7], [0.5, 0, 0.4, 0]])
    with pytest.raises(InputError, match="have no FEATS"):
        list(model.predict(s.forms for s in corpus))


def test_the_training_data_gets_jackknifed_tags(train):
    corpus = [Sentence([Token(f"w{c}", xpos=c, head=0, deprel="root")]) for c in "abcde"]
    corpus = [sentence for sentence in corpus for _ in range(4)]
    model = train(corpus=corpus, dev=corpus)
    text, gold = [s.forms for s in corpus], model.coder.gold_tags(corpus)
    guesses, _ = model.tagger.fit(text, gold, model.description.config.transition)
    assert (guesses.tags[:, 0] != gold).all() and (
        model.tagger.guess(text).tags[:, 0] == gold
    ).all()


@pytest.mark.parametrize(
    ("settings", "stop_at"),
    [({}, 2), ({}, 5), (LINEAR, 2)],
    ids=["network", "perceptron", "linear"],
)
def test_an_interrupted_run_ends_with_the_same_weights(
    settings, stop_at, train, tmp_path, monkeypatch
):
    settings = settings | {"training.steps": 36, "training.eval_steps": 12}
    settings |= {"transition.perceptron_epochs": 3}
    train(settings, preset="paper", out="whole")
    evaluate, calls = loop._evaluate, []

    def interrupt(*arguments):
        calls.append(None)
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        evaluate(*arguments)

    monkeypatch.setattr(loop, "_evaluate", interrupt)
    with pytest.raises(KeyboardInterrupt):
        train(settings, preset="paper")
    train(settings, preset="paper")
    assert len(calls) == 1 + (3 if "transition.model" in settings else 6)
    whole, resumed = (tmp_path / name / "weights.safetensors" for name in ("whole", "model"))
    assert whole.read_bytes() == resumed.read_bytes()


def test_non_projective_and_partial_trees_are_counted(train, caplog):
    crossing = Sentence([Token("a", xpos="X", head=h, deprel="dep") for h in (3, 0, 2, 1)])
    partial = Sentence([Token("a", xpos="X", head=0, deprel="root"), Token("b", xpos="X")])
    with caplog.at_level(logging.INFO, "elit_bert"):
        train(corpus=[TRAIN, crossing, crossing, partial])
    assert "lifted 2 non-projective" in caplog.text and "1 sentences lack some heads" in caplog.text


def test_vectors_start_the_words_and_are_not_kept(train, tmp_path):
    settings = {"training.learning_rate": 1e-9, "inputs.word_size": 4}
    model = train(settings, vectors=REFERENCE / "fasttext.bin")
    table = network_of(model).tokens.words.weight.data().asnumpy()[3:]
    given = open_vectors(REFERENCE / "fasttext.bin")
    expected = given.lookup(model.description.vocabularies["words"])
    assert np.corrcoef(table.ravel(), expected.ravel())[0, 1] > 0.999
    assert not (tmp_path / "model/vectors.npy").exists()


def test_clusters_come_from_a_file_or_from_contexts(file):
    assert clusters.read_clusters(file("0110100\train \t7\n")) == {"rain": ("011010", "0110100")}
    assert clusters.read_clusters(file("\nsnow 12\n")) == {"snow": ("12", "12")}
    for damaged in ("snow 12\nrain\n", "01 snow 3\n01 rain\n"):
        with pytest.raises(InputError, match="line 2: expected"):
            clusters.read_clusters(file(damaged))
    nouns, verbs = [f"n{n}" for n in range(10)], [f"v{n}" for n in range(10)]
    induced = clusters.cluster_text([["the", n, "will", v, "."] for n in nouns for v in verbs])
    assert not {induced[noun] for noun in nouns} & {induced[verb] for verb in verbs}


def test_conll09_reads_predicted_columns_and_writes_back_whole(file, tmp_path):
    path = file(tabbed(CONLL09))
    for format, expected in ((None, ("PDS", "a", "SB")), ("conll09-gold", ("PPER", "a|b", "SB"))):
        token = next(elit_bert.read(path, format=format))[0]
        assert (token.xpos, token.feats, token.deprel) == expected
        elit_bert.convert(path, tmp_path / "copy", format=format)
        assert (tmp_path / "copy").read_bytes() == path.read_bytes()
    elit_bert.convert(TEST, tmp_path / "other", to="conll09")
    assert elit_bert.evaluate(TEST, tmp_path / "other")["las"] == 100


def test_conll09s_several_roots_come_back(train, file, tmp_path, capsys):
    path = file(tabbed(CONLL09) * 10)
    train(LINEAR | {"transition.perceptron_epochs": 5}, corpus=path, dev=path)
    command = ["predict", str(path), "--model", str(tmp_path / "model"), "--beam"]
    assert main([*command, "2"]) == 0
    parsed = elit_bert.read(file(capsys.readouterr().out), format="conll09")
    assert [[token.head for token in sentence] for sentence in parsed] == [[2, 0, 0]] * 10
    assert main([*command, "0"]) == 2


@pytest.mark.parametrize(
    ("perceptron_scores", "best", "has_perceptron"),
    [([50, 60], 60, False), ([61, 55], 61, True)],
)
def test_dev_chooses_the_temperature_and_the_last_stage(
    perceptron_scores, best, has_perceptron, train, monkeypatch
):
    beam_scores = iter([40, 45, 57, 58, 60, 59, 56, *perceptron_scores])
    monkeypatch.setattr(
        transition.ParserData, "dev_score", lambda _, beam: next(beam_scores) if beam > 1 else 0
    )
    two_checkpoints = {"training.steps": 4, "training.eval_steps": 2}
    model = train(two_checkpoints | {"transition.perceptron_epochs": 2})
    weights, result = model.weights(), read_result(model.folder)
    assert (weights["temperature"], "perceptron" in weights) == (2, has_perceptron)
    assert (result["softmax_beam"], result["best"]) == (60, best)
    assert result["stages"][0]["dev_scores"] == [40, 45]


def test_the_perceptron_starts_as_the_beam_on_the_softmax(train):
    model = train({"transition.perceptron_epochs": 0, "transition.temperature": 1.5})
    scorer, tokens = model.scorer, model.tokens(list(elit_bert.read(TEST)))
    beam = Beam(model.coder.system, tokens.candidates, tokens.borders, 4)
    scorer.prepare(tokens, is_greedy=True)
    powers = np.exp(scorer.score(beam.store, beam.pending) / 1.5)
    scorer.prepare(tokens, is_greedy=False)
    scorer.use_average(None)
    expected = 1.5 * np.log(powers / powers.sum(axis=1, keepdims=True))
    assert_allclose(scorer.score(beam.store, beam.pending), expected, atol=1e-4)


def test_a_longer_derivation_earns_nothing_for_its_length(train):
    model = train({"transition.swap": True})
    model.scorer.use_softmax(2.0)
    tokens = model.tokens(list(elit_bert.read(TEST)))
    model.scorer.prepare(tokens, is_greedy=False)
    beam = Beam(model.coder.system, tokens.candidates, tokens.borders, 4)
    assert model.scorer.score(beam.store, beam.pending).max() < 1e-6
