"""The cache of published models, filled from a local server."""

import hashlib
import http.server
import threading
from dataclasses import replace
from pathlib import Path

import pytest

import makers
import sparselets as sl
from sparselets.io import published


@pytest.fixture
def statuses(monkeypatch):
    """What the server answers next, before it serves the file."""
    answers = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(answers.pop(0) if answers else 200)
            self.end_headers()
            self.wfile.write(b"model")

    monkeypatch.setattr(
        published, "registry", lambda _: {"a.mat": hashlib.sha256(b"model").hexdigest()}
    )
    monkeypatch.setattr("time.sleep", lambda _: None)
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("SPARSELETS_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield answers
        server.shutdown()


def test_a_download_is_tried_three_times(statuses):
    statuses += [404, 404, 404, 503, 503]
    with pytest.raises(OSError, match="HTTP 404"):
        published.fetch("inria")
    assert statuses == [503, 503]
    assert published.fetch("inria")[0].read_bytes() == b"model"


def test_a_shared_cache_under_the_home_folder(tmp_path, monkeypatch, statuses):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SPARSELETS_CACHE", "~/shared")
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared").chmod(0o777)
    (path,) = published.fetch("inria")
    assert path == tmp_path / "shared/inria/a.mat"
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o644, 0o777)


def test_a_cache_that_cannot_be_written_gives_way_to_the_users_own(tmp_path, monkeypatch, statuses):
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "own")
    (tmp_path / "cache").touch()
    assert published.fetch("inria") == [tmp_path / "own/inria/a.mat"]


@pytest.mark.parametrize("name", published.NAMES)
def test_every_named_model_has_probabilities(name, monkeypatch):
    paths = [Path(path) for path in published.registry(name)]
    monkeypatch.setattr(published, "fetch", lambda _: paths)
    monkeypatch.setattr(published, "read_matlab", lambda p: replace(makers.star(), name=p.stem))
    slopes = [grammar.calibration.slope for grammar in sl.load(name).grammars]
    assert len(slopes) == len(paths)
    assert min(slopes) > 1
