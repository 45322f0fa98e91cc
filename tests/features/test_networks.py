"""The pretrained backbones, whose weights are downloaded, and users' own ONNX files."""

import numpy as np
import pytest

import makers
import networks
from sparselets.features.networks import dinov2, mobilenet, quantised
from sparselets.features.networks.backbone import Tap
from sparselets.features.networks.graph import Graph, Session
from sparselets.features.networks.named import backbone_for


def taps_of(backbone, pixels):
    graph = Graph()
    return Session(graph.serialised(backbone.add_to(graph)))(pixels)


@pytest.mark.parametrize("name", ["mobilenet", "dinov2"])
def test_a_backbone_gives_the_maps_that_it_declares(weights, name):
    backbone = backbone_for(name)
    side = backbone.alignment
    maps = taps_of(backbone, makers.picture(0, 2 * side + 1, 5 * side))
    assert [own.shape for own in maps] == [
        (1, tap.channels, 3 * side // tap.stride, 5 * side // tap.stride) for tap in backbone.taps
    ]


def float_product(graph, x, matrix, bias):
    return graph.op("Add", graph.op("MatMul", x, matrix), bias)


class FloatMap(quantised.ByteMap):
    """The same layers without rounding."""

    def conv(self, kernel, bias, coding, stride=1):
        graph, x, pads = self.graph, self.name, [kernel.shape[-1] // 2] * 4
        if kernel.shape[1] == 4:  # pixels, which the publishers pad with the mean colour
            means = self.coding.means[:, None, None]
            x = graph.op("Pad", graph.op("Sub", super().floats(), means), [0, 0, 1, 1] * 2)
            x, pads = graph.op("Add", x, means), [0] * 4
        groups = len(kernel) if kernel.shape[1] == 1 else 1
        x = graph.conv(x, kernel, bias, stride, group=groups, pads=pads)
        return FloatMap(graph, x if coding.zero else graph.op("Relu", x), coding)

    def plus(self, other):
        return self._replace(name=self.graph.op("Add", self.name, other.name))

    def floats(self):
        return self.name


# Rounding adds up with depth in mobilenet, and more so in these rings than in a photograph.
@pytest.mark.parametrize(
    ("name", "correlations"), [("mobilenet", [0.99, 0.96, 0.88]), ("dinov2", [0.99] * 3)]
)
def test_in_floats_a_backbone_computes_what_its_publishers_code_does(
    weights, monkeypatch, name, correlations
):
    usual = taps_of(backbone_for(name), networks.rings())
    monkeypatch.setattr(dinov2, "_byte_product", float_product)
    monkeypatch.setattr(mobilenet, "ByteMap", FloatMap)
    exact = taps_of(backbone_for(name), networks.rings())
    np.testing.assert_allclose(networks.summary(exact[-1][0]), networks.REFERENCE[name], atol=2e-4)
    for own, other, least in zip(usual, exact, correlations, strict=True):
        assert np.corrcoef(own.ravel(), other.ravel())[0, 1] > least


def test_an_onnx_file_is_tapped_at_its_outputs_whatever_size_it_was_exported_at(tmp_path):
    backbone = backbone_for(networks.save_small(tmp_path / "own.onnx", outputs=("c4", "c3")))
    assert (backbone.taps, backbone.stride) == ((Tap(32, 8), Tap(48, 16)), 16)
    maps = taps_of(backbone, makers.picture(0, 40, 96))
    assert [own.shape for own in maps] == [(1, 32, 6, 12), (1, 48, 3, 6)]


def test_a_classifier_is_tapped_inside(tmp_path):
    backbone = backbone_for(str(networks.save_small(tmp_path / "own.onnx", outputs=("logits",))))
    assert backbone.taps == (Tap(16, 4), Tap(32, 8), Tap(48, 16))


def test_what_is_no_network_is_named(tmp_path):
    (tmp_path / "notes.onnx").write_text("not a network")
    with pytest.raises(ValueError, match=r"notes\.onnx: cannot be used as features"):
        backbone_for(tmp_path / "notes.onnx")
    with pytest.raises(ValueError, match=r"'hog', 'mobilenet', 'dinov2'.*got 'resnet'"):
        backbone_for("resnet")


def test_without_weights_the_default_is_hog_and_a_name_is_an_error(offline):
    with pytest.warns(UserWarning, match="mobilenet could not be downloaded.*HOG"):
        assert backbone_for(None) is None
    with pytest.raises(OSError, match="hf download facebook/dinov2-small"):
        backbone_for("dinov2")


@pytest.fixture
def offline(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
