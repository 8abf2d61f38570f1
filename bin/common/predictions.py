"""What a classifier's predict mode prints."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from estimators.console import printable


def print_likeliest(
    paths: Sequence[str], results: Iterable[Mapping[str, np.ndarray]], names: Sequence[str | None], top_k: int
) -> None:
    """Prints a line for each image: its path, then its likeliest classes, with tabs between.

    An output whose name is None is no class, and is left out.
    """
    for path, result in zip(paths, results, strict=True):
        scores = result["probabilities"]
        ranked = [index for index in np.argsort(-scores) if names[index] is not None]
        shown = [f"{names[index]} {scores[index]:.1%}" for index in ranked[:top_k]]
        print(*map(printable, [path, *shown]), sep="\t")
