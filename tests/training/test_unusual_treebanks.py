import pytest

import elit_bert
from elit_bert import InputError, Sentence, Token
from elit_bert.tasks.tagger import TaggerTask
from elit_bert.training.preparation import valid_sentences
from tests.support import tabbed

TWO_ROOTS = tabbed("""
    1 Prší pršet V V _ 0 Pred _ _
    2 dnes dnes D D _ 1 Adv _ _
    3 ! ! Z Z _ 0 AuxK _ _
""")


@pytest.mark.parametrize("task", ["tree", "joint"])
def test_several_roots_of_conll_x_are_learned_and_kept(task, train_small, file):
    path = file(TWO_ROOTS * 4, "train.conll")
    settings = {"training.steps": 30, "training.learning_rate": 0.02, "inputs.min_count": 1}
    model = train_small(task, settings, path, dev=path)
    (parsed,) = model.predict([["Prší", "dnes", "!"]])
    assert [(t.head, t.deprel) for t in parsed] == [(0, "Pred"), (1, "Adv"), (0, "AuxK")]
    kept, *_ = model.predict(elit_bert.read(path), keep_existing=True)
    assert [token.head for token in kept] == [0, 1, 0]


def test_conll_u_has_one_root(train_small, file):
    path = file(TWO_ROOTS, "train.conllu")
    with pytest.raises(InputError, match=r"several roots \(words 1, 3\)"):
        train_small("tree", corpus=path, dev=path)


def test_a_treebank_without_its_words_gets_a_warning(caplog):
    def corpus(source, *forms):
        return [Sentence([Token(form, upos="X") for form in forms], source=source)]

    valid_sentences(TaggerTask(), corpus("whole", "a", "_", "b") + corpus("bare", "_", "_"), False)
    (warning,) = caplog.messages
    assert "2 of the 2 words in bare are `_`" in warning
