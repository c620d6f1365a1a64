"""A part of a Gluon network as an ONNX graph, for inputs of any batch size and length."""

import json
from ast import literal_eval
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from elit_bert.errors import ElitBertError
from elit_bert.gluon.backend import HybridBlock, mx, named_parameters
from elit_bert.gluon.export.operators import TRANSLATORS, Call
from elit_bert.gluon.layers.lstm import BiLSTM
from elit_bert.gluon.parts import Part
from elit_bert.ort.builder import Builder, Value


def translate(network: HybridBlock, part: Part) -> Builder:
    """The graph names each weight by its attribute path in `network`."""
    make, symbol = Builder(), _trace(network, part)
    known = {name: example.shape for name, example in part.inputs.items()}
    paths = {}
    for path, parameter in named_parameters(network).items():
        paths[parameter.name], known[parameter.name] = path, parameter.shape
    used = {name: known[name] for name in symbol.list_inputs()}
    all_shapes = iter(symbol.get_internals().infer_shape(**used)[1])  # in the order of the nodes
    for name, example in part.inputs.items():
        make.input(name, example.dtype, example.ndim)
    graph = json.loads(symbol.tojson())
    values: list[list[Value]] = []  # each node's results
    shapes: list[list[tuple[int, ...]]] = []
    for node in graph["nodes"]:
        name, operator = node["name"], node["op"]
        if operator == "null":
            results = [name if name in part.inputs else make.weight(paths[name], known[name])]
        elif operator in TRANSLATORS:
            call = Call(
                [values[source][index] for source, index, _ in node["inputs"]],
                [shapes[source][index] for source, index, _ in node["inputs"]],
                {key: _parsed(text) for key, text in node.get("attrs", {}).items()},
            )
            result = TRANSLATORS[operator](make, call)
            results = result if isinstance(result, list) else [result]
        else:
            raise ElitBertError(f"MXNet's operator {operator} has no translation to ONNX")
        values.append(results)
        shapes.append([next(all_shapes) for _ in results])
    for source, index, _ in graph["heads"]:
        make.output(values[source][index], len(shapes[source][index]))
    return make


def _trace(network: HybridBlock, part: Part) -> Any:
    with _plain_lstms(network):
        outputs = part.call(*map(mx.sym.var, part.inputs))
    return mx.sym.Group(outputs) if isinstance(outputs, list) else outputs


@contextmanager
def _plain_lstms(network: HybridBlock) -> Iterator[None]:
    """ONNX needs the graph that a GPU would run."""
    blocks: list[HybridBlock] = []
    network.apply(blocks.append)
    compiled = [block for block in blocks if isinstance(block, BiLSTM) and block.compiles]
    for block in compiled:
        block.compiles = False
    try:
        yield
    finally:
        for block in compiled:
            block.compiles = True


def _parsed(text: str) -> Any:
    try:
        return literal_eval(text)
    except (ValueError, SyntaxError):
        return text
