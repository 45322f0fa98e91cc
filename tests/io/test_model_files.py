"""Foreign formats and published models."""

import functools
import hashlib
import http.server
import threading

import numpy as np
import pytest
from scipy.io import savemat

import makers
import sparselets as sl
from sparselets.detection.grammar import Edge, Rule, Window
from sparselets.io import published


def release4_star(name="blob"):
    grammar = makers.star(name=name, first_octave=1)
    for rule in grammar.symbols[0]:
        rule.bias[:] = rule.bias[0]
    return grammar


def test_each_format_gives_the_model_that_was_written(tmp_path, pictures):
    later = makers.star(reach=4, padding=(4, 6))
    extra = makers.star(reach=4, extra_octave=True)
    savemat(tmp_path / "four.mat", makers.matlab_model(release4_star()))
    savemat(tmp_path / "five.MAT", makers.matlab_model(extra, release=5), appendmat=False)
    (tmp_path / "blob.xml").write_text(makers.opencv_xml(later))
    for name, grammar in (("four.mat", release4_star()), ("five.MAT", extra), ("blob.xml", later)):
        expected = sl.Detector([grammar]).detect(pictures[0])
        makers.assert_same(sl.load(tmp_path / name).detect(pictures[0]), expected, 1e-6)


def test_a_release_folder_loads_despite_other_files(tmp_path):
    for name in ("cat", "ant"):
        savemat(tmp_path / f"{name}_final.mat", makers.matlab_model(release4_star(name)))
    savemat(tmp_path / "cat_rescore_classifier.mat", {"model": {"svm": 1}})
    (tmp_path / "README").write_text("words")
    (tmp_path / "._cat_final.mat").write_text("fork")
    assert sl.load(tmp_path).classes == ["ant", "cat"]
    assert sl.load([tmp_path / "cat_final.mat", tmp_path]).classes == ["cat", "ant", "cat#2"]
    (tmp_path / "dog_final.mat").write_bytes((tmp_path / "cat_final.mat").read_bytes()[:999])
    with pytest.raises(ValueError, match=r"dog_final\.mat"):
        sl.load(tmp_path)


def test_files_that_are_no_models(tmp_path):
    savemat(tmp_path / "other.mat", {"x": 1})
    (tmp_path / "new.mat").write_bytes(b"MATLAB 7.3".ljust(124) + b"\0\2IM" + bytes(400))
    (tmp_path / "words.npz").write_text("words, not a zip")
    (tmp_path / "page.xml").write_text("<html/>")
    savemat(tmp_path / "bomb.mat", {"model": np.zeros(9_000_000)}, do_compression=True)
    savemat(tmp_path / "three.mat", {"model": {"rootfilters": 1, "sbin": 8}})
    (tmp_path / "latent.xml").write_bytes(b"<Model>\n\t<NumComponents>2</NumComponents>\xff\0")
    (tmp_path / "ffld.txt").write_text("6\n9 -3.25\n5 11 32 0 0 0 0 0 0\n0.01 0.02")
    (tmp_path / "empty").mkdir()
    with open(tmp_path / "huge.mat", "wb") as file:
        file.truncate(300 << 20)
    for name, message in {
        "other.mat": "no voc-release4",
        "new.mat": "v7.3",
        "words.npz": "not a saved model",
        "page.xml": "not a model",
        "three.mat": "voc-release3.*that are read",
        "latent.xml": "latentsvm.*that are read",
        "ffld.txt": "FFLD.*that are read",
        "empty": "no .mat, .xml or dlib",
        "huge.mat": "limit",
        "bomb.mat": "limit",
    }.items():
        with pytest.raises(ValueError, match=f"{name}.*{message}"):
            sl.load(tmp_path / name)
    for name in ("three.mat", "latent.xml", "ffld.txt"):
        folder = tmp_path / f"with-{name}"
        folder.mkdir()
        savemat(folder / "cat.mat", makers.matlab_model(release4_star()))
        (tmp_path / name).rename(folder / name)
        with pytest.raises(ValueError, match="that are read"):
            sl.load(folder)
    with pytest.raises(FileNotFoundError, match="absent"):
        sl.load(tmp_path / "absent")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda m: m["rules"][2]["rhs"].fill(1), "cycle"),
        (lambda m: m["rules"][2]["rhs"].fill(999), "number 999"),
        (lambda m: m["symbols"]["filter"].fill(0), "number 0"),
        (lambda m: m["rules"][0][0]["anchor"][1].fill(10**6), "anchor"),
        (lambda m: m["filters"]["size"].fill([9, 9]), "numbers"),
        (lambda m: m["rules"][4][0]["def"].update(w=[-1, 0, 1, 0]), "deformation"),
        (lambda m: m.update(sbin=0), "cell size"),
        (lambda m: m.update(thresh=np.nan), "NaN"),
        (lambda m: m.pop("maxsize"), "maxsize"),
    ],
)
def test_impossible_models_fail_at_load(tmp_path, damage, message):
    contents = makers.matlab_model(release4_star())
    damage(contents["model"])
    savemat(tmp_path / "bad.mat", contents)
    with pytest.raises(ValueError, match=rf"bad\.mat.*{message}"):
        sl.load(tmp_path / "bad.mat")


@pytest.mark.parametrize(("children", "levels", "message"), [(1, 20, "depth"), (4, 12, "parts")])
def test_grammar_limits(children, levels, message):
    grammar = makers.star()
    for symbol in range(levels):
        grammar.symbols.append([Rule([Edge(symbol, False)] * children, np.zeros(3), Window(3, 3))])
    with pytest.raises(ValueError, match=message):
        sl.Detector([grammar])


def test_opencv_holds_release_5s_person(data):
    xml = sl.load(data / "models/opencv/inriaperson.xml")
    mat = sl.load(data / "models/release5/inria")
    (ours,), (theirs,) = xml.grammars, mat.grammars
    assert len(ours.components) == len(theirs.components) == 2
    for first, second in zip(ours.components, theirs.components, strict=True):
        for a, b in zip(first.edges[1:], second.edges[1:], strict=True):
            assert (a.anchor, a.reach) == (b.anchor, b.reach)
            np.testing.assert_allclose(a.costs, b.costs, atol=1e-6)
            weights = ours.filters[a.target].weights, theirs.filters[b.target].weights
            np.testing.assert_allclose(*weights, atol=1e-6)


@pytest.mark.parametrize(
    "path",
    ["opencv/inriaperson.xml", "release5/inria", "release5/voc2007/person_grammar_final.mat"],
)
def test_published_models_compress_save_and_load(tmp_path, data, path):
    exact = sl.load(data / "models" / path)
    images = sorted(data.glob("reference/*.png"))[:3]
    small = [sl.read_image(image)[::2, ::2] for image in images]
    sl.compress(exact, small, n_atoms=4, sparsity=0).save(tmp_path / "fast.npz")
    fast = sl.load(tmp_path / "fast.npz")
    assert all(isinstance(bank, sl.SparseletBank) for bank in fast.part_banks)
    makers.assert_same(fast.detect(small[0], -3)[:1], exact.detect(small[0], -3)[:1], 1e-4)


def test_the_registry_matches_the_published_files(data):
    for name in published.NAMES:
        folder = data / "models" / ("release4" if name in ("voc2007", "inria") else "release5")
        assert len(published.registry(name)) == (20 if name.startswith("voc") else 1)
        for path, digest in published.registry(name).items():
            assert hashlib.sha256((folder / path.lower()).read_bytes()).hexdigest() == digest


def test_models_download_once_and_are_checked(tmp_path, monkeypatch):
    served = tmp_path / "served" / published.NAMES["voc2007"] / "VOC2007/cat_final.mat"
    served.parent.mkdir(parents=True)
    savemat(served, makers.matlab_model(release4_star("cat")))
    good = served.read_bytes()
    monkeypatch.setattr(
        published, "registry", lambda _: {"VOC2007/cat_final.mat": hashlib.sha256(good).hexdigest()}
    )
    monkeypatch.setattr(published, "_RETRIES", 0)
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    cached = tmp_path / "cache/voc2007/cat_final.mat"
    handler = functools.partial(Handler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("SPARSELETS_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        try:
            served.write_bytes(good + b"tampered")
            with pytest.raises(OSError, match="SHA-256 is wrong"):
                sl.load("voc2007")
            assert not cached.exists()
            served.write_bytes(good)
            requests.clear()
            assert sl.load("voc2007").classes == sl.load("voc2007").classes == ["cat"]
            assert len(requests) == 1
        finally:
            server.shutdown()
    cached.unlink()
    with pytest.raises(OSError, match=rf"Download VOC2007/cat_final\.mat.*{cached.parent}"):
        sl.load("voc2007")
    cached.write_bytes(good)
    assert sl.load("voc2007").classes == ["cat"]
