"""Features from a pretrained network, which ONNX Runtime runs."""

from .kind import OnnxFeatures

__all__ = ["OnnxFeatures"]
