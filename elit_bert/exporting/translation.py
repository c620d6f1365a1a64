"""A hybridized block's graph as an ONNX model, for inputs of any batch size and length."""

import json
from ast import literal_eval
from collections.abc import Mapping
from typing import Any

from onnx import helper

from elit_bert.backend import HybridBlock, Tensor
from elit_bert.errors import ElitBertError
from elit_bert.exporting.builder import FLOAT, Builder
from elit_bert.exporting.operators import TRANSLATORS, Call

_OPSET, _IR_VERSION = 17, 8


def translate(block: HybridBlock, example: Mapping[str, Tensor]) -> Any:
    """The block has just been called with the tensors of `example`, which names them."""
    variables, graph = block._cached_graph
    given = dict(zip((variable.name for variable in variables), example.items(), strict=True))
    make, parameters = Builder(), block.collect_params()
    nodes = json.loads(graph.tojson())
    shapes = _shapes(graph, {name: tensor.shape for name, (_, tensor) in given.items()}, parameters)
    values: list[str] = []  # of each node
    for node in nodes["nodes"]:
        name, operator = node["name"], node["op"]
        if name in given:
            values.append(given[name][0])
        elif operator == "null":
            make.arrays[name] = parameters[name].list_data()[0].asnumpy()
            values.append(name)
        elif operator in TRANSLATORS:
            sources = [source for source, *_ in node["inputs"]]
            options = {key: _parsed(text) for key, text in node.get("attrs", {}).items()}
            call = Call([values[n] for n in sources], [shapes[n] for n in sources], options)
            values.append(TRANSLATORS[operator](make, call))
        else:
            raise ElitBertError(f"MXNet's operator {operator} has no translation to ONNX")
    outputs = []
    for place, (source, *_) in enumerate(nodes["heads"]):
        make.nodes.append(helper.make_node("Identity", [values[source]], [f"output{place}"]))
        outputs.append(_declared(f"output{place}", FLOAT, len(shapes[source])))
    inputs = [
        _declared(name, helper.np_dtype_to_tensor_dtype(tensor.asnumpy().dtype), tensor.ndim)
        for name, tensor in example.items()
    ]
    whole = helper.make_graph(make.nodes, type(block).__name__, inputs, outputs, make.constants)
    versions = [helper.make_opsetid("", _OPSET)]
    return helper.make_model(
        whole, opset_imports=versions, ir_version=_IR_VERSION, producer_name="elit_bert"
    )


def _shapes(graph: Any, inputs: Mapping[str, Any], parameters: Any) -> list[tuple[int, ...]]:
    """Of each node, in the graph's order. None of the operators shows more than one result."""
    inner = graph.get_internals()
    known = {name: parameters[name].shape for name in graph.list_inputs() if name not in inputs}
    return list(inner.infer_shape(**inputs, **known)[1])


def _declared(name: str, kind: int, rank: int) -> Any:
    return helper.make_tensor_value_info(name, kind, [None] * rank)


def _parsed(text: str) -> Any:
    try:
        return literal_eval(text)
    except (ValueError, SyntaxError):
        return text
