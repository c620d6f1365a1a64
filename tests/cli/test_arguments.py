"""Every flag has help, and reaches the function of its command."""

import inspect
from argparse import _SubParsersAction

import pytest

import elit_bert
from elit_bert.cli.arguments import build_parser


def commands(parser):
    """Yield the parser of each command."""
    if parser.get_default("run"):
        yield parser
    for action in parser._actions:
        if isinstance(action, _SubParsersAction):
            for subparser in action.choices.values():
                yield from commands(subparser)


COMMANDS = {each.prog.removeprefix("elit-bert "): each for each in commands(build_parser())}
FUNCTIONS = {
    "predict": [elit_bert.predict, elit_bert.predict_to],
    "reproduce": [elit_bert.run_experiments],
    # They pass their further keywords on to `predict` and `train`.
    "review": [
        elit_bert.review_sentences,
        elit_bert.review_cells,
        elit_bert.predict,
        elit_bert.train,
    ],
    "serve": [elit_bert.run_server],
    "doctor": [elit_bert.diagnose],
    "data list": [elit_bert.list_data],
    "data check": [elit_bert.check_data],
    "data prepare": [elit_bert.prepare_data],
}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_has_help_and_is_a_keyword_in_python(name):
    functions = FUNCTIONS.get(name) or [getattr(elit_bert, name)]
    keywords = {key for function in functions for key in inspect.signature(function).parameters}
    actions = COMMANDS[name]._actions
    assert [action.dest for action in actions if not action.help] == []
    assert {action.dest for action in actions} - {"help", "json"} <= keywords


def test_settings_are_collected_and_not_kept_for_the_next_call(capsys):
    parser = build_parser()
    given = parser.parse_args(["reproduce", "--set", "a=1", "--set", "b = 'x'", "--set", "a=2"])
    assert given.settings == {"a": "2", "b": "x"}
    assert parser.parse_args(["reproduce"]).settings == {}
    with pytest.raises(SystemExit, match="2"):
        parser.parse_args(["reproduce", "--set", "a"])
    assert "argument --set: expected KEY=VALUE" in capsys.readouterr().err
