"""Compresses the last layer of a detector made with other libraries, and keeps its results.

The detector reads digits off a page. Its features are scikit-image's, and its last layer is a
scikit-learn model with a linear template for each of 1,200 example digits.
"""

import numpy as np
from skimage.feature import hog
from sklearn.datasets import load_digits
from sklearn.linear_model import Ridge

import sparselets as sl

SIDE, CELL, PER_ROW = 32, 4, 10
STEP = SIDE // CELL


def page_features(digits: np.ndarray) -> np.ndarray:
    """The digits laid out in rows, as a (rows, cols, 36) map."""
    large = np.kron(digits, np.ones((SIDE // 8, SIDE // 8)))
    page = large.reshape(-1, PER_ROW, SIDE, SIDE).swapaxes(1, 2).reshape(-1, PER_ROW * SIDE)
    blocks = hog(page, pixels_per_cell=(CELL, CELL), cells_per_block=(2, 2), feature_vector=False)
    return blocks.reshape(*blocks.shape[:2], -1)


def main() -> None:
    data = load_digits()
    known, unseen = page_features(data.images[:1200]), page_features(data.images[1200:1790])
    windows = np.array(
        [
            known[y : y + STEP - 1, x : x + STEP - 1]
            for y in range(0, len(known), STEP)
            for x in range(0, known.shape[1], STEP)
        ]
    )
    layer = Ridge(alpha=2000).fit(windows.reshape(1200, -1), np.eye(1200))

    exact = sl.FilterBank(layer.coef_.reshape(windows.shape), layer.intercept_)
    fast = sl.compress(exact, features=np.array_split(known, 12), n_atoms=200, sparsity=0.85)

    def read(bank: sl.Bank) -> np.ndarray:
        return data.target[bank.top_k(unseen).filters[::STEP, ::STEP].ravel()]

    before, after, truth = read(exact), read(fast), data.target[1200:1790]
    print(fast)
    print(f"Speedup: {sl.compare(exact, fast, features=unseen).speedup:.1f}x")
    print(
        f"Accuracy: {(before == truth).mean():.1%} exact, {(after == truth).mean():.1%} compressed"
    )
    print(f"Same digit: {(before == after).mean():.1%}")


if __name__ == "__main__":
    main()
