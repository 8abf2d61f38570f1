"""Fine-tunes a Keras application on your images, as a YAML file describes.

    python -m bin.estimator_gpus --config=config.yaml
    python -m bin.estimator_gpus --config=config.yaml --mode=predict --images=photo.jpg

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
from bin.common import device_flags
from bin.common import flags as flag_parser
from estimators import UsageError
from estimators.distributed import cluster
from params import keras_config
from params.keras_finetune import DEFAULT_CONFIG, FinetuneFlags

_ONLY_IN_MODES = {
    "weights": ("train_and_eval", "train"),
    "images": ("predict",),
    "run_once": ("eval",),
    "checkpoint_path": ("eval", "predict", "export"),
}


def main(argv: Sequence[str] | None = None) -> None:
    given = flag_parser.parse(FinetuneFlags, argv, __doc__, rest="images")
    flags = FinetuneFlags(**given)
    _check_mode(flags)
    keys = _read_config(flags, given)

    cluster.member()  # Refuses a bad TF_CONFIG before TensorFlow loads.
    device_flags.load_tensorflow(flags)
    from bin.programs import keras_modes

    keras_modes.run(flags, keys)


def _check_mode(flags: FinetuneFlags) -> None:
    if flags.mode == "predict" and not flags.images:
        raise UsageError("--mode=predict needs --images. See --help.")
    if flags.mode == "export" and not (flags.export_dir or flags.save_backbone):
        raise UsageError("--mode=export needs --export_dir or --save_backbone. See --help.")
    for name, modes in _ONLY_IN_MODES.items():
        if getattr(flags, name) and flags.mode not in modes:
            raise UsageError(f"--{name} does nothing in {flags.mode} mode. Use --mode={' or '.join(modes)}.")
    if flags.save_backbone is not None and not flags.save_backbone.endswith(".h5"):
        raise UsageError(f"save_backbone is {flags.save_backbone}; give a file name that ends in .h5.")


def _read_config(flags: FinetuneFlags, given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the YAML file's settings by their dotted keys, with --weights applied."""
    is_serving = flags.mode in ("predict", "export")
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
