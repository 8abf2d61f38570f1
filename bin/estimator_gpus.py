"""Fine-tunes a Keras application on your images, as a YAML file describes.

    tf1-estimators estimator_gpus --config=config.yaml
    tf1-estimators estimator_gpus --config=config.yaml --mode=predict --images=photo.jpg

The shortest file, for images in a folder for each class:

    dataset: {dataset_dir: photos}
    model: {name: mobilenet}
    train: {num_epochs: 5}

Running a command again resumes it. With --model_dir, predict and export modes need no YAML file.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import estimators
from bin.common import command_line
from estimators import UsageError
from params import keras_config
from params.common import READING_DATA
from params.keras_finetune import DEFAULT_CONFIG, FinetuneFlags


def main(argv: Sequence[str] | None = None) -> None:
    command = command_line.parse(FinetuneFlags, argv, __doc__)
    keys = _read_config(command.flags, command.given)

    command.load_tensorflow()
    from bin.programs.keras.program import KerasFinetuning

    KerasFinetuning(command, keys).run()


def _read_config(flags: FinetuneFlags, given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the YAML file's settings by their dotted keys, with --weights applied."""
    is_serving = flags.mode not in READING_DATA
    if "config" in given:
        keys = keras_config.read(flags.config)
    elif is_serving and (flags.model_dir or flags.checkpoint_path):
        keys = {}
    elif os.path.exists(DEFAULT_CONFIG):
        keys = keras_config.read(DEFAULT_CONFIG)
    else:
        raise UsageError(f"There is no {DEFAULT_CONFIG} here. Pass --config; --help shows the shortest file.")
    if flags.weights is not None:
        keys.update(keras_config.checked_keys({"model.weights": flags.weights}))
    return keys


if __name__ == "__main__":
    estimators.run_command(main)
