"""Template matching against corrmatch, on one thread and by processor time.

Six copies of a crop of one photograph lie on another, at random angles.
"""

import time

import numpy as np
import pytest
from PIL import Image
from skimage import data

import copies
import sparselets as sl

corrmatch = pytest.importorskip("corrmatch", reason="the peer: pip install '.[bench]'")

COPIES = 6
ROWS = [((640, 480), (48, 32)), ((1280, 960), (120, 80)), ((4000, 3000), (600, 400))]


def grey(photograph, size, box=None):
    picture = Image.fromarray(photograph).convert("L")
    return np.array(picture.resize(size, Image.Resampling.LANCZOS, box))


def least_seconds(work, rounds):
    times = []
    for _ in range(rounds):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def time_peer(image, template, poses):
    """At the most levels at which it finds all the copies or, failing that, the most of them."""
    best = None
    for levels in range(6, 1, -1):
        compiled = corrmatch.Template(template).compile(corrmatch.CompileConfig(max_levels=levels))
        peer = compiled.matcher(
            corrmatch.MatchConfig(
                rotation="enabled",
                parallel=False,
                beam_width=16,
                nms_radius=3,
                max_image_levels=levels,
            )
        )
        start = time.process_time()
        corners = np.array([(m.x, m.y) for m in peer.match_topk(image, 16)]).reshape(-1, 2)
        took = time.process_time() - start
        centres = corners + np.divide(template.shape[::-1], 2)
        found = sum((np.hypot(*(centres - pose[:2]).T) < 3).any() for pose in poses)
        if best is None or found > best[0]:
            best = found, levels, peer
        if found == len(poses) or took > 2:  # each level less takes several times as long
            break
    found, levels, peer = best
    return least_seconds(lambda: peer.match_topk(image, 16), 2), found, levels


@pytest.mark.parametrize(("size", "template_size"), ROWS, ids=lambda size: "{}x{}".format(*size))
def test_five_times_as_fast_as_corrmatch(report, size, template_size):
    background = grey(data.coffee(), size)
    template = grey(data.astronaut(), template_size, (140, 60, 320, 180))
    poses = copies.scattered(np.random.default_rng(0), background.shape, template.shape, COPIES)
    image = copies.scene(background, template, poses, noise=3)

    matcher = sl.Matcher(template, angles=(0, 360))
    matches = matcher.find(image)
    off, turned, _ = copies.errors(matches, poses).max(axis=1)
    theirs, found, levels = time_peer(image, template, poses)
    ours = least_seconds(lambda: matcher.find(image), 7)
    making = least_seconds(lambda: sl.Matcher(template, angles=(0, 360)), 2)

    name = "{}x{} in {}x{}".format(*template_size, *size)
    report.facts["template matching"][name] = (
        f"{1000 * ours:.1f} ms, {theirs / ours:.0f}x corrmatch's {1000 * theirs:.0f} ms "
        f"({found} of {COPIES} at {levels} levels); within {off:.3f} px and {turned:.3f} degrees; "
        f"made in {1000 * making:.1f} ms"
    )
    assert len(matches) == len(poses) == COPIES
    assert off < 0.3 and turned < 0.5
    assert theirs >= 5 * ours


TEMPLATES = {
    "photograph, 64x48": (grey(data.astronaut(), (64, 48), (140, 60, 320, 195)), None),
    "noise, 64x48": (np.random.default_rng(0).integers(0, 256, (48, 64), np.uint8), None),
    "bar, 120x6": (copies.texture(1, 6, 120), None),
    "L, 80x80 and 5 thick": (copies.texture(2, 80, 80), copies.bracket(80, 80, 5)),
}


@pytest.mark.parametrize("name", TEMPLATES)
def test_fine_and_thin_templates(report, name):
    """Their time in 1280 x 960 pixels, beside that of a usual one."""
    template, mask = TEMPLATES[name]
    background = grey(data.coffee(), (1280, 960))
    poses = copies.scattered(np.random.default_rng(0), background.shape, template.shape, COPIES)
    image = copies.scene(background, template, poses, mask, noise=3)
    matcher = sl.Matcher(template, mask, angles=(0, 360))
    seconds = least_seconds(lambda: matcher.find(image), 3)
    report.facts["template matching"][name] = f"{1000 * seconds:.0f} ms"
    assert copies.errors(matcher.find(image), poses)[0].max() < 1
