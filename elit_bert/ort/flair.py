"""`gluon/flair.py`'s reader as an ONNX graph."""

import numpy as np

from elit_bert.inputs.flair.files import CharModel
from elit_bert.ort.builder import Builder, Value
from elit_bert.ort.layers import dense, lstm
from elit_bert.ort.session import Hardware, Session
from elit_bert.storage.arrays import check_shapes


def open_char_reader(model: CharModel, hardware: Hardware) -> Session:
    """Raises ValueError if a weight is missing or misshapen."""
    make, sizes, weights = Builder(), model.sizes, model.weights()

    def weight(name: str, *shape: int) -> Value:
        check_shapes(weights, {name: shape})
        return make.weight(name, shape)

    table, width = weight("embedding.weight", sizes.characters, sizes.embedding), sizes.embedding
    states = make("Gather", table, make.input("characters", np.int32, 2))  # [length, batch, size]
    for layer in range(sizes.layers):
        packed = weight(f"lstms.{layer}.packed", 4 * sizes.hidden * (width + sizes.hidden + 2))
        states, width = lstm(make, states, packed, width, sizes.hidden), sizes.hidden
    if sizes.projection:
        matrix = weight("projection.weight", sizes.projection, width)
        states = dense(make, states, matrix, weight("projection.bias", sizes.projection))
    make.output(states, 3)
    singles = {name: np.asarray(array, np.float32) for name, array in weights.items()}
    return Session(make.graph(), singles, hardware)
