"""Writes ONNX graphs, and runs them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._typing import Array

if TYPE_CHECKING:
    import onnx

OPSET = 20
RUNTIME = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""
PIXELS = "pixels"
"""The input of every graph: uint8 RGB of (rows, cols, 3)."""

# Networks trained on ImageNet expect each colour to be standardised with these.
MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]) * 255


class Graph:
    """A graph under construction. A tensor is its name, and maps are (1, channels, rows, cols)."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.opsets = {"": OPSET, RUNTIME: 1}

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Adds an operator. An input that is not a tensor's name becomes a constant."""
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def ops(self, kind: str, count: int, *inputs: Any, **attributes: Any) -> list[str]:
        """Adds an operator with `count` outputs."""
        from onnx import helper

        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        outputs = [f"sparselets/{kind}{len(self.nodes)}.{i}" for i in range(count)]
        self.nodes.append(helper.make_node(kind, names, outputs, **attributes))
        return outputs

    def conv(self, x: str, weights: Array, bias: Array, stride: int = 1, **attributes: Any) -> str:
        """With (outputs, inputs, side, side) weights, and zeros around the map."""
        attributes.setdefault("pads", [weights.shape[-1] // 2] * 4)
        return self.op("Conv", x, weights, bias, strides=[stride] * 2, **attributes)

    def padded_pixels(self, multiple: int) -> str:
        """The input as a map of bytes, with its last row and column repeated to a multiple."""
        short = self.op("Mod", self.op("Neg", self.op("Shape", PIXELS, end=2)), [multiple])
        planes = self.op("Unsqueeze", self.op("Transpose", PIXELS, perm=[2, 0, 1]), [0])
        return self.op("Pad", planes, self.op("Concat", [0] * 6, short, axis=0), mode="edge")

    def standardised(self, planes: str) -> str:
        """A map of pixels, as the floats that a network takes."""
        centred = self.op("Sub", self.op("Cast", planes, to=1), MEAN.reshape(3, 1, 1))
        return self.op("Mul", centred, 1 / DEVIATION.reshape(3, 1, 1))

    def cropped(self, x: str, stride: int) -> str:
        """The part of a map that covers the input, without what only covers its padding."""
        sides = self.op("Add", self.op("Shape", PIXELS, end=2), [stride - 1])
        return self.op("Slice", x, [0, 0], self.op("Div", sides, [stride]), [2, 3])

    def cells(self, x: str) -> str:
        """A map as (rows, cols, channels)."""
        return self.op("Squeeze", self.op("Transpose", x, perm=[0, 2, 3, 1]), [0])

    def serialised(self, outputs: Sequence[str]) -> bytes:
        from onnx import TensorProto, helper

        graph = helper.make_graph(
            self.nodes,
            "sparselets",
            [helper.make_tensor_value_info(PIXELS, TensorProto.UINT8, ["rows", "cols", 3])],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            self.constants,
        )
        opsets = [helper.make_opsetid(*item) for item in self.opsets.items()]
        oldest = helper.find_min_ir_version_for(opsets, ignore_unknown=True)
        model = helper.make_model(graph, opset_imports=opsets, ir_version=oldest)
        return model.SerializeToString()

    def _constant(self, value: Any) -> str:
        from onnx import numpy_helper

        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"sparselets/{len(self.constants)}"))
        return self.constants[-1].name


class Session:
    """Runs a graph on the calling thread alone, so results and thread limits are the caller's."""

    def __init__(self, model: bytes) -> None:
        import onnxruntime

        self._model = model
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every size of picture
        options.log_severity_level = 4  # errors are raised as well
        with _as_value_error():
            self._native = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def __call__(self, pixels: Array) -> list[Array]:
        with _as_value_error():
            return self._native.run(None, {PIXELS: pixels})

    def __reduce__(self) -> tuple[Any, ...]:
        return Session, (self._model,)


@contextmanager
def _as_value_error() -> Iterator[None]:
    """ONNX Runtime's errors have no base class of their own, and run over many lines."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(f"the network cannot be run: {cause}") from error
