import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import makers
import sparselets as sl
from sparselets import _core
from sparselets.cli import main
from sparselets.features.networks.named import backbone_for
from sparselets.features.networks.weights import WeightsUnavailableError

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """No test downloads published models, uses their cache, or leaves a thread count behind.

    Hugging Face's cache is left as it is, so that all tests share one download of each network.
    """
    monkeypatch.setenv("SPARSELETS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("SPARSELETS_MIRROR", "unreachable://nowhere")
    yield
    sl.set_num_threads(None)


@pytest.fixture(params=_core.kernel_sets())
def kernel_set(request):
    before = _core.kernel_set()
    _core.use_kernel_set(request.param)
    yield request.param
    _core.use_kernel_set(before)


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("SPARSELETS_DATA"):
        pytest.skip("SPARSELETS_DATA does not name the folder of published models and references")
    return Path(os.environ["SPARSELETS_DATA"]).resolve()


@pytest.fixture(scope="session")
def weights():
    """For tests that need the pretrained networks, which are downloaded once."""
    try:
        for name in ("mobilenet", "dinov2"):
            backbone_for(name)
    except WeightsUnavailableError as error:
        if os.environ.get("SPARSELETS_REQUIRE_WEIGHTS"):
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def voc2007(data):
    return sl.load(data / "models/release4/voc2007")


@pytest.fixture(scope="session")
def detector():
    return sl.Detector([makers.star()])


@pytest.fixture(scope="session")
def pictures():
    return [makers.picture(seed) for seed in range(9)]


@pytest.fixture(scope="session")
def classifier():
    return sl.SceneClassifier(n_parts=48, views=2, grid=2, image_size=96).fit(*makers.scenes(10))


@pytest.fixture
def run():
    """Runs the command line and checks its exit status."""

    def run(*words, status=0):
        result = CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
