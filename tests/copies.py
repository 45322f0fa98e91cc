"""Scenes with copies of a template at known poses, and a plain search to compare a matcher with."""

from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage


class Pose(NamedTuple):
    x: float
    y: float
    angle: float = 0.0
    scale: float = 1.0


def texture(seed, rows, cols, grains=(1, 3, 7)):
    """Grey blobs of these sizes."""
    rng = np.random.default_rng(seed)
    field = sum(s * ndimage.gaussian_filter(rng.normal(size=(rows, cols)), s) for s in grains)
    return (128 + 45 * (field - field.mean()) / field.std()).clip(0, 255).astype(np.uint8)


def bracket(rows, cols, thickness):
    """A mask in the shape of an L."""
    mask = np.ones((rows, cols), bool)
    mask[:-thickness, thickness:] = False
    return mask


def laid(template, mask, pose, order=1):
    """The template at a pose: its values, how much of each pixel it covers, and their top left."""
    rows, cols = template.shape[:2]
    c, s = np.cos(np.radians(pose.angle)), np.sin(np.radians(pose.angle))
    half = pose.scale * np.array([abs(c) * rows + abs(s) * cols, abs(c) * cols + abs(s) * rows]) / 2
    centre = np.array([pose.y, pose.x])
    first, end = np.floor(centre - half - 1).astype(int), np.ceil(centre + half + 1).astype(int)
    matrix = np.array([[c, s], [-s, c]]) / pose.scale
    offset = matrix @ (first + 0.5 - centre) + [rows / 2 - 0.5, cols / 2 - 0.5]

    def warp(plane, order, mode):
        return ndimage.affine_transform(plane, matrix, offset, end - first, float, order, mode)

    layers = np.atleast_3d(template).transpose(2, 0, 1)
    values = np.dstack([warp(layer, order, "nearest") for layer in layers])
    return (
        values,
        warp(np.ones((rows, cols)) if mask is None else mask * 1.0, 1, "grid-constant"),
        first,
    )


def _window(image, cover, first):
    """The slices of an image and of a laid template where they meet."""
    low, high = np.maximum(first, 0), np.minimum(first + cover.shape, image.shape[:2])
    return tuple(map(slice, low, high)), tuple(map(slice, low - first, high - first))


def scene(background, template, poses, mask=None, noise=0.0, change=None, order=1):
    """Copies on a background. `change` alters the values of each, such as their brightness."""
    image = np.atleast_3d(background).astype(np.float32)
    for pose in poses:
        values, cover, first = laid(template, mask, pose, order)
        there, here = _window(image, cover, first)
        values = change(values) if change else values
        image[there] += cover[here][..., None] * (values[here] - image[there])
    if noise:
        image += noise * np.random.default_rng(0).standard_normal(image.shape, np.float32)
    return image.round().clip(0, 255).astype(np.uint8).reshape(background.shape)


def scattered(rng, image_shape, template_shape, count, angles=(0, 360), scales=(1, 1)):
    """Up to `count` random poses at which copies lie apart and inside the image."""
    reach = scales[1] * np.hypot(*template_shape[:2]) / 2 + 1
    poses = []
    for _ in range(200 * count):
        y, x = rng.uniform(reach, np.subtract(image_shape[:2], reach))
        if len(poses) < count and all(np.hypot(x - p.x, y - p.y) > 2 * reach for p in poses):
            poses.append(Pose(x, y, rng.uniform(*angles), rng.uniform(*scales)))
    return poses


def coefficient(image, template, mask, pose):
    """The correlation coefficient at a pose, over the pixels that the template wholly covers."""
    values, cover, first = laid(template, mask, pose)
    there, here = _window(image, cover, first)
    kept = cover[here] > 0.99
    a, b = (v - v.mean(axis=0) for v in (values[here][kept], np.atleast_3d(image)[there][kept]))
    return (a * b).sum() / np.sqrt((a * a).sum() * (b * b).sum() + 1e-9)


def exhaustive(image, template, mask, angles, threshold):
    """The poses that masked correlation finds in a grey image, trying every pixel at each angle."""
    pixels = image.astype(np.float64) - 128
    size = [fft.next_fast_len(n, real=True) for n in image.shape]
    plain, squared = fft.rfft2(pixels, size), fft.rfft2(pixels**2, size)
    hits = []
    for angle in angles:
        centre = Pose(template.shape[1] / 2, template.shape[0] / 2, angle)
        values, cover, first = laid(template, mask, centre)
        crop = ndimage.find_objects((cover > 0.99).astype(int))[0]
        kept, values = cover[crop] > 0.99, values[crop][..., 0]
        own = kept * (values - values[kept].mean())
        valid = tuple(slice(max(n, 0)) for n in np.subtract(image.shape, kept.shape) + 1)
        of_own, of_mask = (fft.rfft2(kernel, size).conj() for kernel in (own, kept * 1.0))
        product, total, squares = (
            fft.irfft2(spectrum, size)[valid]
            for spectrum in (plain * of_own, plain * of_mask, squared * of_mask)
        )
        spread = np.sqrt(np.maximum(squares - total**2 / kept.sum(), 0.1 * kept.sum()))
        scores = product / spread / np.linalg.norm(own)
        for y, x in np.argwhere(scores >= threshold):
            top, left = first[0] + crop[0].start, first[1] + crop[1].start
            hits.append((scores[y, x], Pose(x - left + centre.x, y - top + centre.y, angle)))
    found = []
    for _, pose in sorted(hits, reverse=True):
        if all(np.hypot(pose.x - p.x, pose.y - p.y) > min(template.shape) / 2 for p in found):
            found.append(pose)
    return found


def errors(matches, poses):
    """For each pose, how far the nearest match is off: in pixels, in degrees and in scale."""
    if not len(matches):
        return np.full((3, len(poses)), np.inf)
    x, y, angle, scale = np.reshape(poses, (-1, 4)).T
    apart = np.hypot(matches.centres[:, :1] - x, matches.centres[:, 1:] - y)
    nearest = apart.argmin(axis=0)
    turn = (matches.angles[nearest] - angle + 180) % 360 - 180
    return np.array([apart.min(axis=0), abs(turn), abs(matches.scales[nearest] - scale)])
