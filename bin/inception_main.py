"""Trains, evaluates, exports and serves Inception v4, on a TPU or on this machine.

    python -m bin.inception_main --data_dir=records --model_dir=run
    python -m bin.inception_main --model_dir=run --mode=predict --images=photo.jpg

Running a command again resumes it. Sizes and classes come from the data and from model_dir.
"""

from collections.abc import Sequence

import estimators
from bin.common import device_flags, flags
from estimators import Device, UsageError
from params.inception import InceptionParams

_TRAINING_MODES = ("train", "train_and_eval")


def main(argv: Sequence[str] | None = None) -> None:
    given = flags.parse(InceptionParams, argv, __doc__, rest="images")
    settings = InceptionParams(**given)
    _check_mode(settings)
    # A few images, or one export, are not worth a TPU.
    may_use_tpu = settings.mode not in ("predict", "export")
    device = device_flags.choose(settings, trains=settings.mode in _TRAINING_MODES, may_use_tpu=may_use_tpu)
    _check_shards(settings, device)

    device_flags.load_tensorflow(settings)
    from bin.programs import inception_modes

    inception_modes.run(given, device)


def _check_mode(settings: InceptionParams) -> None:
    """Refuses a mode that lacks its flags, and flags that the mode would ignore."""
    mode = settings.mode
    reads_data = mode in (*_TRAINING_MODES, "eval")
    needs = {
        "model_dir": reads_data or not settings.checkpoint_path,
        "data_dir": reads_data and settings.use_data == "real",
        "images": mode == "predict",
        "export_dir": mode == "export",
    }
    if missing := [f"--{name}" for name, needed in needs.items() if needed and not getattr(settings, name)]:
        raise UsageError(f"--mode={mode} needs {' and '.join(missing)}. See --help.")
    for name, modes in (
        ("images", ("predict",)),
        ("run_once", ("eval",)),
        ("warm_start_from", (*_TRAINING_MODES, "eval")),  # An evaluator often shares its trainer's flags.
        ("checkpoint_path", ("eval", "predict", "export")),
    ):
        if getattr(settings, name) and mode not in modes:
            raise UsageError(f"--{name} does nothing in {mode} mode. Use --mode={' or '.join(modes)}.")


def _check_shards(settings: InceptionParams, device: Device) -> None:
    used = {"train_batch_size": settings.mode in _TRAINING_MODES, "eval_batch_size": settings.mode != "train"}
    for name, is_used in used.items():
        if device.use_tpu and is_used and getattr(settings, name) % settings.num_shards:
            raise UsageError(
                f"{name} is {getattr(settings, name)}, which {settings.num_shards} shards cannot share. "
                "Make it a multiple of num_shards."
            )


if __name__ == "__main__":
    estimators.run_command(main)
