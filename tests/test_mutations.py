"""A damaged model either raises ValueError or runs. SPARSELETS_MUTATIONS sets how many to try."""

import copy
import os
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.io import loadmat, savemat

import makers
import sparselets as sl
from dlib_files import DlibDetector, integers
from sparselets import _core
from sparselets.io.matlab import parse_model
from sparselets.io.models import from_arrays
from sparselets.io.opencv import parse_storage

COUNT = int(os.environ.get("SPARSELETS_MUTATIONS", "1000")) // 4
SAVED = sorted(
    set(Path(__file__).parent.glob("saved/*.npz"))
    - set(Path(__file__).parent.glob("saved/*results*"))
)
NUMBERS = [0, 1, -1, 2, 3, 4, 7, 16, 17, 64, 255, 256, -256, 2**20, 2**31 - 1, -(2**31)]
NUMBERS += [0.5, 1e-6, 1e-30, 1e9, 1e30, np.nan, np.inf]
IMAGE = makers.picture(0, 40, 52)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def pick(rng, items):
    return items[rng.integers(len(items))]


def mutated(rng, array):
    array = np.array(array)
    if rng.random() < 0.7 and array.size and array.dtype.kind in "iuf":
        array.flat[rng.integers(array.size)] = np.array(pick(rng, NUMBERS)).astype(array.dtype)
        return array
    flat = np.atleast_1d(array)
    options = [
        flat[:0],
        flat[1:],
        flat[..., 1:],
        flat.ravel(),
        flat[None],
        flat[::-1],
        np.concatenate([flat, flat]),
    ]
    options += [np.zeros(array.shape, pick(rng, ["i1", "i8", "f4", "f8", "S3"])), np.array("text")]
    return np.array(pick(rng, options), order="C")


def survives(attempt):
    """Some mutations must load and some must fail, or the test would show nothing."""
    refused = 0
    for seed in range(COUNT):
        try:
            model = attempt(np.random.default_rng(seed))
        except ValueError as error:
            assert not isinstance(error, UnicodeError), f"seed {seed}"
            refused += 1
            continue
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
        repr(model)
        if isinstance(model, sl.Detector):
            boxes = model.detect(IMAGE).boxes
            inside = (boxes >= 0) & (boxes <= (52, 40, 52, 40))
            clipped = all(grammar.clips for grammar in model.grammars)
            assert (inside if clipped else np.isfinite(boxes)).all(), f"seed {seed}"
        elif isinstance(model, sl.SceneClassifier):
            assert model.class_scores(IMAGE).shape == model.classes_.shape
        else:
            assert model.max_pool(np.ones((9, 9, model.shape[3]))).shape == (len(model),)
    assert 0 < refused < COUNT


def test_saved_arrays():
    originals = [dict(np.load(path)) for path in SAVED]
    originals += [_core.migrate(arrays) for arrays in originals]

    def attempt(rng):
        arrays = dict(pick(rng, originals))
        for _ in range(rng.integers(1, 3)):
            name = pick(rng, list(arrays))
            arrays[name] = mutated(rng, arrays[name])
        if rng.random() < 0.05:
            del arrays[name]
        return from_arrays(_core.migrate(arrays))

    survives(attempt)


def test_saved_bytes(tmp_path):
    originals = [path.read_bytes() for path in SAVED]

    def attempt(rng):
        content = bytearray(pick(rng, originals))
        header = content.find(b"PK\3\4", rng.integers(len(content)))
        content[(max(header, 0) + rng.integers(190)) % len(content)] = pick(
            rng, [*b"019,(' \0\xff"]
        )
        (tmp_path / "model.npz").write_bytes(content)
        return sl.load(tmp_path / "model.npz")

    survives(attempt)


def test_matlab_structures(tmp_path):
    originals = []
    for release in (4, 5):
        contents = makers.matlab_model(makers.star(parts=2, part_size=(2, 2), reach=4), release)
        predictor = {side: np.full(7, 0.01) for side in ("x1", "y1", "x2", "y2")}
        contents["model"]["bboxpred"] = np.array([predictor] * 2, object)
        savemat(tmp_path / "model.mat", contents)
        originals.append(loadmat(tmp_path / "model.mat", mat_dtype=True)["model"])

    def attempt(rng):
        model = node = copy.deepcopy(pick(rng, originals))
        while True:
            cells = node[pick(rng, node.dtype.names)] if node.dtype.names else node
            at = np.unravel_index(rng.integers(cells.size), cells.shape)
            node = cells[at]
            if not (node.size and node.dtype.hasobject) or rng.random() < 0.1:
                cells[at] = mutated(rng, node)
                return sl.Detector([parse_model(model)])

    survives(attempt)


def test_opencv_elements():
    original = ElementTree.fromstring(makers.opencv_xml(makers.star(parts=2, part_size=(2, 2))))

    def attempt(rng):
        root = copy.deepcopy(original)
        element = pick(rng, list(root.iter()))
        if len(element):
            change = pick(rng, [element.remove, element.append])
            change(pick(rng, list(element)))
        else:
            words = element.text.split()
            words[rng.integers(len(words))] = str(pick(rng, [*NUMBERS, "", "1 1", "x", "1,5"]))
            element.text = " ".join(words)
        return sl.Detector([parse_storage(root, "blob")])

    survives(attempt)


def test_dlib_bytes(tmp_path):
    small = {"rows": 3, "cols": 4, "min_rows": 1, "min_cols": 1}
    originals = [
        DlibDetector(**small, upsamplings=1).content(),
        DlibDetector(**small, windows=1, version=1).content(),
    ]

    def attempt(rng):
        content = bytearray(pick(rng, originals))
        # Nearly all that is not a weight lies at the two ends.
        at = pick(rng, [rng.integers(70), rng.integers(-30, 0), rng.integers(len(content))])
        at %= len(content)
        number = integers(pick(rng, [n for n in NUMBERS if isinstance(n, int)]))
        length, replacement = pick(rng, [(1, rng.bytes(1)), (2, number), (1, b""), (1 << 30, b"")])
        content[at : at + length] = replacement
        (tmp_path / "model.svm").write_bytes(content)
        return sl.load(tmp_path / "model.svm")

    survives(attempt)
