"""Slow, plain float64 versions of the kernels."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

U = np.array([1, 0.9397, 0.7660, 0.5, 0.1736, -0.1736, -0.5, -0.7660, -0.9397])
V = np.array([0, 0.3420, 0.6428, 0.8660, 0.9848, 0.9848, 0.8660, 0.6428, 0.3420])


def rounded(value):
    return int(np.floor(value + 0.5))


def resize(image, factor):
    out = image.astype(float)
    for _ in range(2):
        n = len(out)
        m = rounded(n * factor)
        starts = np.arange(m)[:, None] * n / m
        covered = np.minimum(np.arange(n) + 1, starts + n / m) - np.maximum(np.arange(n), starts)
        out = np.tensordot(np.where(covered > 1e-3, covered, 0) * m / n, out, 1).swapaxes(0, 1)
    return out


def hog(image, cell, dlib=False):
    """In dlib's, no pixel past the image votes, and whole runs of eight prefer the later colour."""
    image = image.astype(float)
    height, width = image.shape[:2]
    rows, cols = rounded(height / cell), rounded(width / cell)
    if min(rows, cols) < 3:
        return np.zeros((max(rows - 2, 0), max(cols - 2, 0), 32))
    y, x = np.mgrid[1 : rows * cell - 1, 1 : cols * cell - 1]
    if dlib:
        y, x = y[: height - 2, : width - 2], x[: height - 2, : width - 2]
    py, px = np.minimum(y, height - 2), np.minimum(x, width - 2)
    gx, gy = image[py, px + 1] - image[py, px - 1], image[py + 1, px] - image[py - 1, px]
    preference = dlib * (x <= x.shape[1] // 8 * 8)[..., None] * np.arange(image.shape[2]) / 10
    colour = (gx**2 + gy**2 + preference).argmax(axis=2)[..., None]
    gx, gy = np.take_along_axis(gx, colour, 2), np.take_along_axis(gy, colour, 2)
    dots = U * gx + V * gy
    best = np.abs(dots).argmax(axis=2)
    bins = best + 9 * (np.take_along_axis(dots, best[..., None], 2)[..., 0] < 0)

    h = np.zeros((rows + 2, cols + 2, 18))
    (cy, fy), (cx, fx) = (np.divmod((v + 0.5) / cell + 0.5, 1) for v in (y, x))
    for dy, wy in enumerate((1 - fy, fy)):
        for dx, wx in enumerate((1 - fx, fx)):
            at = (cy.astype(int) + dy, cx.astype(int) + dx, bins)
            np.add.at(h, at, wy * wx * np.hypot(gx, gy)[..., 0])
    h = h[1:-1, 1:-1]
    folded = h[..., :9] + h[..., 9:]
    n = (sliding_window_view((folded**2).sum(axis=2), (2, 2)).sum(axis=(2, 3)) + 1e-4) ** -0.5
    norms = np.stack([n[1:, 1:], n[:-1, 1:], n[1:, :-1], n[:-1, :-1]], axis=2)[..., None]
    signed, unsigned = (np.minimum(v[1:-1, 1:-1, None] * norms, 0.2) for v in (h, folded))
    pieces = [signed.sum(2) / 2, unsigned.sum(2) / 2, 0.2357 * signed.sum(3), 0 * n[1:, 1:, None]]
    return np.concatenate(pieces, axis=2)


def correlate(weights, bias, features):
    count, rows, cols, _ = weights.shape
    shape = np.maximum(np.subtract(features.shape[:2], (rows, cols)) + 1, 0)
    if not shape.all():
        return np.zeros((count, *shape))
    windows = sliding_window_view(features.astype(float), weights.shape[1:])[:, :, 0]
    return (
        np.tensordot(weights.astype(float), windows, ([1, 2, 3], [2, 3, 4])) + bias[:, None, None]
    )


def max_pool(responses, grid):
    best = np.full((len(responses[0]), *grid), -np.inf)
    for maps in responses:
        for i, j in np.ndindex(grid if maps.size else (0, 0)):
            (y0, y1), (x0, x1) = (
                (k * n // g, -(-(k + 1) * n // g))
                for k, n, g in zip((i, j), maps.shape[1:], grid, strict=True)
            )
            best[:, i, j] = np.maximum(best[:, i, j], maps[:, y0:y1, x0:x1].max(axis=(1, 2)))
    return best


def deform(scores, costs, reach):
    for axis, (quadratic, linear) in ((0, costs[2:]), (1, costs[:2])):
        d = np.subtract.outer(*[np.arange(scores.shape[axis])] * 2)
        penalty = np.where((reach < 0) | (abs(d) <= reach), quadratic * d**2 + linear * d, np.inf)
        moved = np.moveaxis(scores, axis, 0)
        scores = np.moveaxis((moved[None] - penalty[..., None]).max(axis=1), 0, axis)
    return scores


def detect(grammar, levels, scales, image_shape, threshold):
    """Rows of x1 y1 x2 y2 score, 0-based, after suppression. Works in padded coordinates."""
    (pad_y, pad_x), octave = grammar.padding, grammar.pyramid.levels_per_octave
    smallest = np.min([f.weights.shape[:2] for f in grammar.filters], axis=0)
    padded = []
    for level in levels:
        padded.append(np.pad(level, [(pad_y + 1,) * 2, (pad_x + 1,) * 2, (0, 0)]))
        padded[-1][..., 31] = np.pad(
            level[..., 31], [(pad_y + 1,) * 2, (pad_x + 1,) * 2], constant_values=1
        )

    def blank(level):
        return np.full(np.subtract(padded[level].shape[:2], smallest) + 1, -np.inf)

    def child_scores(edge, level):
        if edge.to_filter:
            scores = blank(level)
            valid = correlate(
                grammar.filters[edge.target].weights[None], np.zeros(1), padded[level]
            )[0]
            scores[: valid.shape[0], : valid.shape[1]] = valid
        else:
            scores = np.max([rule_scores(r, level) for r in grammar.symbols[edge.target]], axis=0)
        return deform(scores, edge.costs, edge.reach) + edge.bias[min(level // octave, 2)]

    def rule_scores(rule, level):
        total = np.zeros_like(blank(level)) + rule.bias[min(level // octave, 2)]
        for edge in rule.edges:
            ax, ay, down = edge.anchor
            if level < down * octave:
                return blank(level)
            child, step = child_scores(edge, level - down * octave), 2**down
            y = step * np.arange(total.shape[0]) + ay - (step - 1) * pad_y
            x = step * np.arange(total.shape[1]) + ax - (step - 1) * pad_x
            inside = np.outer((y >= 0) & (y < len(child)), (x >= 0) & (x < child.shape[1]))
            total += np.where(
                inside, child.take(y, 0, mode="clip").take(x, 1, mode="clip"), -np.inf
            )
        return total

    rows = []
    for level in range(grammar.first_octave * octave, len(levels)):
        scores = np.array([rule_scores(rule, level) for rule in grammar.symbols[-1]])
        k = grammar.pyramid.cell_size / scales[level]
        for x, y in np.argwhere(threshold < scores.max(axis=0).T):
            rule = grammar.symbols[-1][scores[:, y, x].argmax()]
            x1, y1 = (x + rule.window.x - pad_x) * k + 1, (y + rule.window.y - pad_y) * k + 1
            x2, y2 = x1 + rule.window.cols * k - 1, y1 + rule.window.rows * k - 1
            box = [max(x1, 1), max(y1, 1), min(x2, image_shape[1]), min(y2, image_shape[0])]
            if box[2] - box[0] + 1 > 0 and box[3] - box[1] + 1 > 0:
                rows.append([*box, scores[:, y, x].max()])
    rows, kept = np.reshape(rows, (-1, 5)), []
    rows = rows[np.argsort(rows[:, 4], kind="stable")[::-1]]
    while len(rows):
        kept.append(rows[0])
        sides = np.minimum(rows[:, 2:4], rows[0, 2:4]) - np.maximum(rows[:, :2], rows[0, :2]) + 1
        rows = rows[
            sides.clip(0).prod(axis=1) / (rows[:, 2:4] - rows[:, :2] + 1).prod(axis=1) <= 0.5
        ]
    return np.reshape(kept, (-1, 5)) - [1, 1, 0, 0, 0]
