"""The predict and export modes that programs which classify images have in common."""

import abc
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import estimators
from bin.common.program import Program, Settings
from estimators.console import printable
from input_pipelines.images import image_files


class ImageClassifier(Program[Settings]):
    """A program whose predictions have `probabilities`, and whose flags have `images` and `top_k`."""

    # The export's signature that takes preprocessed images, if it has one. It is also written frozen.
    frozen_signature: str | None = None

    @abc.abstractmethod
    def label_names(self) -> Sequence[str | None]:
        """Returns a name for each output; None for one that no class uses."""

    @abc.abstractmethod
    def images_input_fn(self, paths: Sequence[str]) -> Callable[..., Any]:
        """Returns an `input_fn` that reads these image files in order."""

    @abc.abstractmethod
    def serving_input_fn(self) -> Any:
        """Returns the ServingInputReceiver of the export."""

    def has_class_names(self) -> bool:
        """Whether the export gets a `labels.txt`."""
        return True

    def predict(self) -> None:
        """Prints a line for each image: its path, then its likeliest classes, with tabs between."""
        paths = image_files.expand(self._setting("images"))
        paths = image_files.readable(paths, self._setting("skip_bad_records"))
        results = estimators.predict(
            self.estimator,
            self.images_input_fn(paths),
            keys=["probabilities"],
            checkpoint_path=self.checkpoint_path,
        )
        names = self.label_names()
        for path, result in zip(paths, results, strict=True):
            scores = result["probabilities"]
            ranked = [index for index in np.argsort(-scores) if names[index] is not None]
            shown = [f"{names[index]} {scores[index]:.1%}" for index in ranked[: self._setting("top_k")]]
            print(*map(printable, [path, *shown]), sep="\t")

    def export(self, export_dir: str) -> None:
        labels = "".join(f"{printable(name or '(unused)')}\n" for name in self.label_names())
        estimators.export(
            self.estimator,
            export_dir,
            self.serving_input_fn,
            checkpoint_path=self._setting("checkpoint_path"),
            extra_files={"labels.txt": labels} if self.has_class_names() else None,
            frozen_output=(self.frozen_signature, "probabilities") if self.frozen_signature else None,
        )
