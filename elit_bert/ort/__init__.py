"""The ONNX Runtime runtime, for prediction."""
