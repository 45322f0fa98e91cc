"""Pictures of plain shapes on a cluttered ground, with their boxes, to train on."""

import numpy as np
from PIL import Image, ImageDraw

import makers
import sparselets as sl

ARROW = np.array([(-1, -0.2), (0.1, -0.2), (0.1, -0.6), (1, 0), (0.1, 0.6), (0.1, 0.2), (-1, 0.2)])
DIAMOND = np.array([(-1, 0), (0, -1), (1, 0), (0, 1)])


def scene(seed, things, slot=80):
    """`things` are (label, outline, radius or (x radius, y radius), angle, colour), in a row."""
    rng = np.random.default_rng(seed)
    canvas = Image.fromarray(makers.picture(seed, slot + 30, slot * len(things)) // 3 + 30)
    boxes = []
    for i, (_, outline, radius, angle, colour) in enumerate(things):
        cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
        points = outline * radius * rng.uniform(0.9, 1.1) @ np.array([[cos, -sin], [sin, cos]])
        points += (np.array([i + 0.5, 0.7]) + rng.uniform(-0.05, 0.05, 2)) * slot
        ImageDraw.Draw(canvas).polygon(points.ravel().tolist(), colour)
        boxes.append([*points.min(axis=0), *points.max(axis=0)])
    return np.asarray(canvas), sl.Annotation(boxes, [thing[0] for thing in things])


def dataset(things, count=6, start=0, **options):
    return tuple(zip(*(scene(start + i, things, **options) for i in range(count)), strict=True))


MIXED = [("arrow", ARROW, 28, 90, "white"), ("gem", DIAMOND, 22, 0, "white")] * 2
