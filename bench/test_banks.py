"""Banks against torch and OpenCV, on one thread, in turns. `pytest bench/test_banks.py` prints
Markdown tables; SPARSELETS_SIMD=avx2 ONEDNN_MAX_CPU_ISA=AVX2 caps the library and torch.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from scipy import ndimage
from skimage import data as photographs
from skimage.feature import match_template

import sparselets as sl
from report import processor
from sparselets import _core
from sparselets._typing import Array
from sparselets.learn.samples import Samples
from sparselets.scenes.training.mining import PatchLda, mine_parts

if _core.kernel_set() == "avx2":
    os.environ.setdefault("ONEDNN_MAX_CPU_ISA", "AVX2")
torch = pytest.importorskip("torch", reason="the peer is PyTorch: pip install '.[bench]'")
cv2 = pytest.importorskip("cv2", reason="the peer is OpenCV: pip install '.[bench]'")
conv2d = torch.nn.functional.conv2d

LAYOUTS = (torch.contiguous_format, torch.channels_last)
BFLOAT16 = _core.kernel_set() == "avx512" and torch.cpu._is_avx512_bf16_supported()
TEMPLATE_COLUMNS = ["Pixels a side", "Ours", "OpenCV", "Speedup"]

# Filters, side of a map, and maps in the batch.
SHAPES = [
    ((960, 6, 6, 32), 100, 1),
    ((1203, 1, 1, 256), 80, 1),
    ((1000, 1, 1, 2048), 7, 1),
    ((21841, 1, 1, 768), 14, 1),
    ((720, 3, 3, 256), 27, 1),
    ((512, 3, 3, 512), 9, 1),
    ((16, 5, 5, 3), 512, 1),
    ((64, 31, 31, 1), 512, 1),
    ((8, 64, 64, 1), 512, 1),
    ((512, 3, 3, 512), 9, 32),
    ((960, 6, 6, 32), 12, 32),
    ((16, 5, 5, 8), 256, 1),
    ((16, 5, 5, 8), 32, 1),
    ((64, 5, 5, 64), 56, 1),
    ((256, 5, 5, 256), 14, 1),
    ((5, 10, 10, 32), 100, 1),
]


@pytest.fixture(autouse=True)
def _peers_on_one_thread() -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    with torch.inference_mode():
        yield
    torch.set_num_threads(before)


@pytest.fixture
def show(capsys: pytest.CaptureFixture[str]) -> Callable[..., None]:
    def show(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        lines = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
        with capsys.disabled():
            print(f"\n\n{title} ({processor()}, {_core.kernel_set()}, one thread)\n")
            print("\n".join("| " + " | ".join(line) + " |" for line in lines))

    return show


def milliseconds(*runs: Callable[[], object], rounds: int = 5) -> Array:
    """Medians of processor time, in turns. Each turn warms up a quick run and then repeats it."""

    def once(run: Callable[[], object], repeats: int = 1) -> float:
        start = time.process_time()
        for _ in range(repeats):
            run()
        return (time.process_time() - start) / repeats

    def turn(run: Callable[[], object], usual: float) -> float:
        if usual > 0.05:
            return once(run)
        return once(run, int(np.clip(0.005 / (once(run) + 1e-6), 1, 50)))

    first = [once(run) for run in runs]
    rounds = 1 if max(first) > 1 else 3 if max(first) > 0.2 else rounds
    times = [[turn(*pair) for pair in zip(runs, first, strict=True)] for _ in range(rounds)]
    return 1000 * np.median(times, axis=0)


def tensor(array: Array, layout: Any = torch.channels_last, dtype: Any = torch.float32) -> Any:
    return torch.tensor(array).permute(0, 3, 1, 2).to(dtype).contiguous(memory_format=layout)


def convolutions(weights: Array, batches: Sequence[Array], dtype: Any) -> list[Callable[[], Any]]:
    """One for each memory layout."""

    def in_layout(layout: Any) -> Callable[[], Any]:
        kernel, *inputs = (tensor(a, layout, dtype) for a in (weights, *batches))
        return lambda: [conv2d(x, kernel) for x in inputs]

    return [in_layout(layout) for layout in LAYOUTS]


def correlate_row(
    name: str, weights: Array, batches: Sequence[Array], ours: Callable[[sl.FilterBank], Any]
) -> list[str]:
    bank = sl.FilterBank(weights)
    floats = convolutions(weights, batches, torch.float32)
    # Grey filters of this size take seconds in bfloat16, and gain nothing.
    halved = BFLOAT16 and weights.shape[3] > 1
    halves = convolutions(weights, batches, torch.bfloat16) if halved else []
    expected = torch.cat(floats[1]()).numpy()
    actual = np.reshape(ours(bank), expected.shape)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max())
    own, *theirs = milliseconds(lambda: ours(bank), *floats, *halves)
    half = f"{min(theirs[2:]):.3g}" if halves else ""
    return [name, f"{own:.3g}", f"{min(theirs[:2]):.3g}", f"{min(theirs[:2]) / own:.2f}", half]


def test_correlate(show: Callable[..., None]) -> None:
    rng, rows = np.random.default_rng(0), []
    for shape, side, count in SHAPES:
        weights = rng.standard_normal(shape, np.float32)
        batch = rng.random((count, side, side, shape[3]), np.float32)
        name = "×".join(map(str, shape)) + f" on {side}" + f", batch of {count}" * (count > 1)
        rows.append(correlate_row(name, weights, [batch], lambda b, x=batch: b.correlate(x)))
    weights = rng.standard_normal((960, 6, 6, 32), np.float32)
    maps = rng.random((1000, 6, 6, 32), np.float32)
    calls = {
        "1,000 maps of 6 in a list; torch in a batch": ([maps], lambda b: b.correlate(list(maps))),
        "200 maps of 6, a call each": (
            maps[:200, None],
            lambda b: list(map(b.correlate, maps[:200])),
        ),
    }
    rows += [correlate_row(f"960 parts, {name}", weights, *call) for name, call in calls.items()]
    show("Exact `correlate`, ms", ["Work", "Ours", "torch", "Speedup", "torch bfloat16"], rows)


def grey(picture: Array) -> Array:
    return (picture if picture.ndim == 2 else picture.mean(axis=2)).astype(np.float32)


def rotations(image: Array, side: int, centres: Sequence[tuple[int, int]]) -> Array:
    """360 templates around each centre, a degree apart."""
    steps = np.mgrid[:side, :side].reshape(2, -1) - (side - 1) / 2
    angles = np.radians(np.arange(360))
    turns = np.moveaxis([[np.cos(angles), -np.sin(angles)], [np.sin(angles), np.cos(angles)]], 2, 0)
    places = np.concatenate([turns @ steps + np.reshape(centre, (2, 1)) for centre in centres])
    return ndimage.map_coordinates(image, places.swapaxes(0, 1), order=1).reshape(-1, side, side)


def opencv_peaks(image: Array, templates: Array) -> Array:
    maps = (cv2.matchTemplate(image, template, cv2.TM_CCOEFF_NORMED) for template in templates)
    return np.array([cv2.minMaxLoc(scores)[1] for scores in maps])


def against_opencv(image: Array, templates: Array) -> list[str]:
    """OpenCV takes each template alone, so it is timed on 16, in its faster pixel type."""
    bank = sl.FilterBank(templates)
    some = np.linspace(0, len(templates) - 1, 16).astype(int)
    # OpenCV's own rounding is up to 0.01 in a plain sky, so the reference is in float64.
    expected = [match_template(image.astype(float), t.astype(float)).max() for t in templates[some]]
    np.testing.assert_allclose(bank.peaks(image, normalize=True).scores[some], expected, atol=1e-3)
    inputs = [(image.astype(kind), templates[some].astype(kind)) for kind in (np.float32, np.uint8)]
    *peers, own = milliseconds(
        *(lambda pair=pair: opencv_peaks(*pair) for pair in inputs),
        lambda: bank.peaks(image, normalize=True),
        rounds=3,
    )
    theirs = min(peers) * len(templates) / len(some)
    return [f"{templates.shape[1]}", f"{own:.1f}", f"{theirs:.0f}", f"{theirs / own:.1f}"]


def test_templates(show: Callable[..., None]) -> None:
    image, rng, rows = grey(photographs.camera()), np.random.default_rng(0), []
    for side in (8, 16, 31, 64, 100, 128):
        corners = rng.integers(0, 512 - side, (64, 2))
        templates = np.array([image[y : y + side, x : x + side] for y, x in corners])
        rows.append(against_opencv(image, templates))
    show("Exact normalised `peaks` of 64 templates on 512 x 512, ms", TEMPLATE_COLUMNS, rows)


def test_rotations(show: Callable[..., None]) -> None:
    """On the picture that the templates come from, turned and with noise."""
    source, rows = grey(photographs.camera()), []
    noise = np.random.default_rng(0).normal(0, 3, source.shape)
    image = (ndimage.rotate(source, 37.3, reshape=False, mode="reflect") + noise).clip(0, 255)
    for side in (24, 64):
        templates = rotations(source, side, [(150, 240), (170, 300), (330, 290)])
        rows.append(against_opencv(image.astype(np.float32), templates))
    title = "Exact normalised `peaks` of 360 rotations of 3 templates on 512 x 512, ms"
    show(title, TEMPLATE_COLUMNS, rows)


def mined_parts(folder: Path) -> tuple[sl.FilterBank, Samples]:
    """13,400 detectors from 14 pictures of each UC Merced class."""
    classes = sorted(path for path in folder.iterdir() if path.is_dir())
    paths = [path for label in classes for path in sorted(label.iterdir())[:14]]
    samples = Samples(paths, lambda path: [sl.hog(path, cell) for cell in (8, 11, 16)])
    labels = np.repeat(np.arange(len(classes)), 14)
    return mine_parts(samples, labels, 13_400, PatchLda(samples, (6, 6, 32), 0), 0), samples


def truncated_svd(exact: sl.FilterBank, maps: Array, error: float) -> tuple[Array, Array]:
    """The fewest factors of the weights that lose this share of the variance on these maps."""
    weights = exact.weights.reshape(len(exact), -1)
    values, axes = np.linalg.eigh((weights.T @ weights).astype(float))
    values, axes = values[::-1], axes[:, ::-1].T.astype(np.float32)
    spreads = sl.FilterBank(axes.reshape(-1, *exact.shape[1:])).correlate(maps).var(axis=(0, 2, 3))
    lost = 1 - np.cumsum(values * spreads) / (values * spreads).sum()
    atoms = axes[: int((lost > error).sum()) + 1]
    return atoms.reshape(-1, *exact.shape[1:]), (weights @ atoms.T)[:, None, None]


def test_top_k(show: Callable[..., None]) -> None:
    if not os.environ.get("SPARSELETS_DATA"):
        pytest.skip("the parts are mined from UC Merced, under SPARSELETS_DATA")
    folder = Path(os.environ["SPARSELETS_DATA"], "UCMerced")
    exact, samples = mined_parts(folder)
    start = time.process_time()
    fast = sl.compress(exact, features=[samples.maps(path) for path in samples.items])
    compressing = time.process_time() - start
    unseen = ("airplane", "beach", "buildings", "forest", "freeway", "harbor", "river", "runway")
    maps = np.array([sl.hog(folder / name / f"{name}90.jpg")[:30, :30] for name in unseen])
    pure = fast.without_originals()
    lost = 1 - sl.compare(exact, pure, features=maps[:, :12, :12]).agreement
    factors = truncated_svd(exact, maps, lost)

    def in_torch(layers: Sequence[Array], dtype: Any) -> Callable[[], Array]:
        inputs, *kernels = (tensor(array, dtype=dtype) for array in (maps, *layers))
        # As in sparselets, the bias restores each filter's mean response.
        mean = np.tile(maps.mean(axis=(0, 1, 2)), 36)
        rebuilt = layers[0].reshape(len(layers[0]), -1) @ mean
        rebuilt = layers[1][:, 0, 0] @ rebuilt if len(layers) > 1 else rebuilt
        shift = exact.weights.reshape(len(exact), -1) @ mean - rebuilt
        bias = torch.tensor(exact.bias + shift).to(dtype)

        def run() -> Array:
            x = conv2d(inputs, kernels[0]) if len(kernels) > 1 else inputs
            return conv2d(x, kernels[-1], bias).permute(0, 2, 3, 1).topk(5).indices.numpy()

        return run

    runs = {
        "torch `conv2d` and `topk`": in_torch([exact.weights], torch.float32),
        f"torch, SVD of rank {len(factors[0])}": in_torch(factors, torch.float32),
        "Ours, exact": lambda: exact.top_k(maps, 5).filters,
        f"Ours, compressed by default: {fast.n_atoms} atoms": lambda: fast.top_k(maps, 5).filters,
    }
    if BFLOAT16:
        runs["torch in bfloat16"] = in_torch([exact.weights], torch.bfloat16)
        runs["torch, that SVD in bfloat16"] = in_torch(factors, torch.bfloat16)
    # Mining gives some parts twice, so a winner is any filter that scores as high as the fifth.
    responses = exact.correlate(maps).transpose(0, 2, 3, 1)
    won = [np.take_along_axis(responses, run(), 3) for run in runs.values()]
    kept = [(scores >= won[0].min(axis=3, keepdims=True) - 1e-5).mean() for scores in won]
    assert kept[2] > 0.9995
    assert kept[3] >= 0.99
    scores, filters = fast.top_k(maps, 5)
    np.testing.assert_allclose(scores, np.take_along_axis(responses, filters, 3), atol=1e-4)
    times = milliseconds(*runs.values())
    rows = [
        [name, f"{took:.0f}", f"{times[0] / took:.1f}", f"{share:.2%}"]
        for name, took, share in zip(runs, times, kept, strict=True)
    ]
    title = (
        f"`top_k`, k=5, of 13,400 parts at 5,000 positions; compressing took {compressing:.0f} s"
    )
    show(title, ["Program", "ms", "Speedup", "Winners kept"], rows)
