"""The pipelines that come with the package, by name. Importing this loads no NumPy."""

from pathlib import Path

_ENGLISH = Path(__file__).parents[1] / "english"
INCLUDED_MODELS = {
    "english": [_ENGLISH / "segmenter", _ENGLISH / "joint"],
    "english-fast": [_ENGLISH / "segmenter", _ENGLISH / "joint-fast"],
}
ENGLISH_MODELS = INCLUDED_MODELS["english"]


def is_included(name: object) -> bool:
    """A folder of the same name wins."""
    return isinstance(name, str) and name in INCLUDED_MODELS and not Path(name).is_dir()
