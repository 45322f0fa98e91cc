"""Models with sparselets scan in 16 bits. That must not change a detection."""

from dataclasses import replace

import numpy as np
import pytest

import makers
import sparselets as sl
from sparselets.detection.filters import Filter, Role
from sparselets.detection.grammar import Costs, Padding
from sparselets.detection.merge import merge
from sparselets.scenes.layout import PartLayout


def as_sparselets(detector, scale=1.0):
    """The same filters, each part an atom of its own."""
    changed = {}
    for held in detector.banks:
        if held.role == Role.PART:
            bank = held.bank
            atoms = sl.SparseletBank(bank.weights * scale, np.eye(len(bank)) / scale, bank.bias)
            changed[held] = replace(held, bank=atoms)
    return detector.with_banks(changed)


def large_roots():
    grammar = makers.star(components=12, parts=1)
    grammar.filters[0] = Filter(makers.related_filters(1, (13, 15, 32))[0] / 4, Role.ROOT)
    grammar.padding = Padding(13, 15)
    return grammar


def paid_to_move():
    """A move gains more than 16 bits of these responses can hold."""
    grammar = makers.star(reach=4)
    for rule in grammar.symbols[0]:
        rule.edges[1].costs = Costs(1.0, 5.0, 1.0, -3.0)
    return grammar


def blank_part():
    grammar = makers.star()
    grammar.filters[1].weights[...] = 0
    return grammar


@pytest.mark.parametrize(
    "make",
    [
        lambda: makers.star(components=6, part_size=(6, 6)),
        makers.nested,
        large_roots,
        paid_to_move,
        blank_part,
    ],
)
def test_detections_equal_those_in_floats(kernel_set, make):
    exact, image = sl.Detector([make()]), makers.picture(3)
    makers.assert_same(as_sparselets(exact).detect(image, 0.1), exact.detect(image, 0.1), 1e-5)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_atoms_may_have_any_length(scale):
    exact, image = sl.Detector([makers.star()]), makers.picture(4)
    makers.assert_same(as_sparselets(exact, scale).detect(image), exact.detect(image), 1e-5)


def test_atoms_that_cancel_each_other_still_run_in_sixteen_bits(kernel_set):
    """Every atom holds much of one common filter, which a last atom takes away again."""
    exact, image = sl.Detector([makers.star(part_size=(6, 6))]), makers.picture(4)
    parts = exact.banks[-1]
    weights, count = parts.bank.weights, len(parts.bank)
    common = 12 * weights[:1]
    activations = np.column_stack([np.eye(count), -np.ones(count)])
    atoms = sl.SparseletBank(np.vstack([weights + common, common]), activations, parts.bank.bias)
    found = exact.with_banks({parts: replace(parts, bank=atoms)}).detect(image)
    assert found.profile["rescored"] > 0, "a scan in floats needs no rescoring"
    makers.assert_same(found, exact.detect(image), 1e-5)


def test_exact_classes_keep_their_results_beside_compressed_ones():
    plain = sl.Detector([makers.star(1, "plain", part_size=(5, 5))])
    both = merge([plain, as_sparselets(sl.Detector([makers.star(2, "other")]))])
    found = both.detect(makers.picture(5))
    makers.assert_same(found[found.labels == "plain"], plain.detect(makers.picture(5)), 1e-5)


@pytest.mark.parametrize("contrast", [0, 255])
def test_featureless_and_saturated_pictures(kernel_set, contrast):
    exact = sl.Detector([makers.star(part_size=(6, 6))])
    image = np.tile((np.arange(150) // 2 % 2 * contrast).astype(np.uint8), (120, 1))
    found, expected = (d.detect(image, -1) for d in (as_sparselets(exact), exact))
    assert found.scores[0] == pytest.approx(expected.scores[0], abs=1e-5)


@pytest.mark.parametrize("shape", [(6, 6, 36), (6, 6, 32), (1, 1, 36)])
def test_scene_descriptors_are_close(kernel_set, shape):
    bank = makers.sparselet_bank(np.random.default_rng(0), 150, 40, shape)
    describer, image = PartLayout(160, views=8, grid=2, channels=shape[2]), makers.picture(6)
    expected = describer.describe(bank.to_dense(), image)
    errors = describer.describe(bank, image) - expected
    np.testing.assert_array_equal(np.isnan(errors), np.isnan(expected))
    spread = bank.correlate(describer.maps(image)[0]).std(axis=(1, 2)).mean()
    assert np.nanmax(np.abs(errors)) < 0.1 * spread
    assert np.nanstd(errors) < 0.02 * spread


@pytest.mark.parametrize("uneven", ["bias", "filter", "atom"])
def test_uneven_scales_do_not_drown_a_scene_filter(uneven):
    bank = makers.sparselet_bank(np.random.default_rng(0), 100, 64, (6, 6, 36))
    atoms, activations, bias = bank.dictionary.copy(), bank.activations.toarray(), bank.bias.copy()
    if uneven == "bias":
        bias[0] = 1e5
    elif uneven == "filter":
        activations[0] *= 1000
    else:
        atoms[0] /= 1000
        activations[:, 0] *= 1000
    bank, describer = sl.SparseletBank(atoms, activations, bias), PartLayout(256)
    actual, expected = (describer.describe(b, makers.picture(7)) for b in (bank, bank.to_dense()))
    np.testing.assert_allclose(actual[..., 1:], expected[..., 1:], atol=0.1)


def test_a_loud_class_does_not_flood_a_quiet_one_with_candidates():
    quiet, loud = makers.star(1, "quiet"), makers.star(2, "loud", reach=3, threshold=1e6)
    loud.filters = [replace(item, weights=1000 * item.weights) for item in loud.filters]
    exact = merge([sl.Detector([quiet]), sl.Detector([loud])])
    found, expected = (d.detect(makers.picture(8)) for d in (as_sparselets(exact), exact))
    makers.assert_same(found, expected, 1e-5)
    assert found.profile["candidates"] < 2 * expected.profile["candidates"]


def test_gains_are_rounded_to_the_nearest():
    grammar = makers.star(parts=24, reach=3, part_size=(1, 1))
    for rule in grammar.symbols[0]:
        for edge in rule.edges[1:]:
            edge.costs = Costs(0.1 * edge.costs.dx2, 0.01, 0.1 * edge.costs.dy2, 0.01)
    for i, item in enumerate(grammar.filters):
        item.weights[...] += np.float32(0.01) * np.cos(np.arange(32) * i)
    exact, image = sl.Detector([grammar]), makers.picture(9)
    threshold = exact.detect(image).scores[0] - 1e-5
    makers.assert_same(
        as_sparselets(exact).detect(image, threshold), exact.detect(image, threshold), 1e-5
    )
