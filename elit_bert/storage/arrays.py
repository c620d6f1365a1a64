"""Named arrays on disk, as safetensors: loading them runs no code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from elit_bert.errors import InputError
from elit_bert.storage.atomic import atomic_path


def save_arrays(path: Path, arrays: Mapping[str, np.ndarray], notes: Any = None) -> None:
    """Write arrays and a JSON value to one file, so that the two can never disagree."""
    with atomic_path(path) as partial:
        partial.write_bytes(save(dict(arrays), metadata={"notes": json.dumps(notes)}))


def load_arrays(path: Path) -> tuple[dict[str, np.ndarray], Any]:
    try:
        with safe_open(path, framework="np") as stored:
            names = stored.keys()
            arrays = {name: stored.get_tensor(name) for name in names}
            return arrays, json.loads((stored.metadata() or {}).get("notes", "null"))
    except (SafetensorError, OSError, ValueError) as error:
        raise InputError(f"{path} is damaged or missing: {error}") from None
