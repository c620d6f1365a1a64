"""From Gluon's graphs to ONNX."""
