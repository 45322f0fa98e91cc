import copy
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest

import makers
import sparselets as sl
from sparselets import _core
from sparselets.detection.search import Proposer, Search, SparseletSettings

SAVED = Path(__file__).parent / "saved"
KINDS = {
    1: ["bank", "sparselets", "detector", "rescoring", "pure", "classifier"],
    2: ["originals", "nested", "trained", "dlib", "classifier"],
    3: ["rivals", "sparselets", "nested"],
}
FILES = [(version, kind) for version, kinds in KINDS.items() for kind in kinds]


def results(model):
    image = makers.picture(3)
    if isinstance(model, sl.Detector):
        return model.detect(image).scores[:3]
    if isinstance(model, sl.SceneClassifier):
        return model.class_scores(image)
    return model.max_pool(sl.hog(image))[:3]


def details(model):
    """What format 2 added to the results."""
    image = makers.picture(3)
    if isinstance(model, sl.Detector):
        found = model.detect(image)[:3]
        columns = found.boxes, found.proposals, found.probabilities, found.angles
        return np.column_stack([column for column in columns if column is not None])
    if isinstance(model, sl.SceneClassifier):
        return model.predict_proba([image])
    return np.column_stack(model.peaks(sl.hog(image)))


def test_the_present_format_has_files():
    assert max(KINDS) == _core.FORMAT_VERSION


@pytest.mark.parametrize(("version", "kind"), FILES)
def test_released_files_still_open(kernel_set, version, kind):
    expected = np.load(SAVED / f"v{version}-results.npz")
    model = sl.load(SAVED / f"v{version}-{kind}.npz")
    np.testing.assert_allclose(results(model), expected[kind], atol=0.02)
    if version > 1:
        np.testing.assert_allclose(details(model), expected[f"{kind}.details"], atol=0.005)


@pytest.mark.parametrize(("version", "kind"), FILES)
def test_round_trips(tmp_path, version, kind):
    path = SAVED / f"v{version}-{kind}.npz"
    model = sl.load(path)
    model.save(tmp_path / "é model")
    joblib.dump(model, tmp_path / "dumped")
    copies = [
        sl.load(tmp_path / "é model"),
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
        joblib.load(tmp_path / "dumped"),
    ]
    for other in copies:
        assert type(other) is type(model)
        assert repr(other) == repr(model)
        np.testing.assert_array_equal(results(other), results(model))
    with np.load(tmp_path / "é model", allow_pickle=False) as new:
        np.testing.assert_equal(dict(new), _core.read_model(bytes(path)))


@pytest.mark.parametrize(
    ("name", "proposer"),
    [
        ("v1-detector", "EXACT_SCAN"),
        ("v1-pure", "EXACT_SCAN"),
        ("v1-rescoring", "SPARSELET_SCAN"),
        ("v2-nested", "NESTED_ESTIMATES"),
    ],
)
def test_older_files_are_given_their_proposer(name, proposer):
    for grammar in sl.load(SAVED / f"{name}.npz").grammars:
        usual = Search(Proposer[proposer], SparseletSettings(grammar.search.sparselets.margin))
        assert grammar.search._replace(points=()) == usual


def test_filters_that_only_propose_are_never_taken_for_exact():
    (grammar,) = sl.load(SAVED / "v1-rescoring.npz").grammars
    grammar.search = Search()
    with pytest.raises(ValueError, match="needs the sparselet scan"):
        sl.Detector([grammar])


def test_damaged_files_say_so(tmp_path):
    whole = (SAVED / "v1-detector.npz").read_bytes()
    arrays = dict(np.load(SAVED / "v1-detector.npz"))
    path = tmp_path / "bad.npz"
    middle = len(whole) // 2
    for write, message in (
        (lambda: path.write_bytes(whole[:middle]), "truncated"),
        (lambda: path.write_bytes(whole[:middle] + b"oops" + whole[middle + 4 :]), "damaged"),
        (lambda: np.savez(path, **arrays | {"format_version": np.int32(4)}), "format version 4"),
        (lambda: np.savez(path, **arrays | {"rules": np.array([print])}), "plain array"),
        (lambda: np.savez(path, x=np.ones(3)), "format_version"),
        (lambda: np.savez_compressed(path, **arrays), "compressed"),
    ):
        write()
        with pytest.raises(ValueError, match=rf"bad\.npz.*{message}"):
            sl.load(path)


@pytest.mark.skipif(sys.platform == "win32", reason="needs file size limits")
@pytest.mark.parametrize("on_full", ["SIG_IGN", "SIG_DFL"], ids=["disk full", "killed"])
def test_a_failed_save_keeps_the_previous_file(tmp_path, on_full):
    path = tmp_path / "bank.npz"
    sl.FilterBank(np.ones((1, 1, 1, 1))).save(path)
    script = f"""
import resource, signal, numpy, sparselets
signal.signal(signal.SIGXFSZ, signal.{on_full})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))
sparselets.FilterBank(numpy.ones((99, 6, 6, 32))).save({str(path)!r})
"""
    status = subprocess.run([sys.executable, "-c", script], capture_output=True).returncode
    assert status == (1 if on_full == "SIG_IGN" else -signal.SIGXFSZ)
    assert len(sl.load(path)) == 1
    assert on_full == "SIG_DFL" or list(tmp_path.iterdir()) == [path]
