"""Features from a pretrained network, which ONNX Runtime runs."""
