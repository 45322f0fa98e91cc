"""The rule for labelled images that are missing or damaged: a few are left out, many are not."""

from collections.abc import Sequence


def check_losses(problems: Sequence[str], kept: int) -> None:
    """Refuse to go on without more than a third of the images. `problems` describes each loss."""
    if 2 * len(problems) > kept:
        raise ValueError(
            f"{len(problems)} of {len(problems) + kept} images are missing or cannot be read. "
            f"The first: {problems[0]}"
        )
