"""From the flags of LAG's commands to a model and its data: training a run, and opening a trained one."""

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Collection
from typing import Any

from estimators import checkpoints, files
from estimators.checkpoints import best, saved_settings
from estimators.console import log
from estimators.errors import UsageError
from estimators.progressive import DataSet, EvalSessionPro, TrainPhase, stages
from estimators.progressive.model import ARGS_FILE
from input_pipelines import image_sets
from input_pipelines.lag import image_folder, named_records
from model_fns import lag
from model_fns.lag import LAG
from params.fields import checked, fields_of
from params.lag import FOLDER_SETTINGS, ImageSetParams, LagEvalParams, LagMainParams, LagParams

_OPTIONS = (
    "num_replicas",
    "save_kimg",
    "report_kimg",
    "save_checkpoints_secs",
    "log_device_placement",
    "random_seed",
)
_KEEP = "keep_checkpoint_max"
_MEMTEST_STEPS = 3
_FOLDERS_ABOVE_A_CHECKPOINT = 3  # <run>/tf/stage_N/model.ckpt-M


def train(settings: LagMainParams, given: Collection[str]) -> None:
    images = _absolute(ImageSetParams(**_picked(settings, fields_of(ImageSetParams))))
    _refuse_idle_flags(images.dataset, given)
    dataset = image_sets.open_set(images)
    lag.check_fits(settings, dataset, is_training=True, num_replicas=settings.num_replicas)
    params, options = _picked(settings, fields_of(LagParams)), _picked(settings, _OPTIONS)
    if settings.memtest:
        _try_last_phases(dataset, params, options, settings.total_kimg)
        return

    files.check_can_create(settings.train_dir, "train_dir")
    model = LAG(os.path.join(settings.train_dir, dataset.name), **params)
    if not named_records.is_name(images.dataset):
        _refuse_namesake(model, images.dataset)
    if settings.reset:
        model.reset_files()
    print(model.train_dir, flush=True)
    # With these, evaluation finds the data again, and can read any folder as this data was read.
    saved = {**dataclasses.asdict(images), "image_size": dataset.height, "grey": dataset.colors == 1}
    saved[_KEEP] = options[_KEEP] = (
        settings.keep_checkpoint_max if _KEEP in given else _kept_before(model, settings)
    )
    model.train(dataset, model.schedule(settings.total_kimg), settings=saved, **options)


def _kept_before(model: LAG, settings: LagMainParams) -> int:
    """Returns the run's own `keep_checkpoint_max`, so that a resume without the flag deletes no more."""
    saved = {}
    if paths := stages.every_checkpoint(model.checkpoint_dir):
        saved = saved_settings.load_settings(os.path.dirname(paths[-1]))
    return checked(LagMainParams, {_KEEP: saved.get(_KEEP, settings.keep_checkpoint_max)})[_KEEP]


def _refuse_namesake(model: LAG, folder: str) -> None:
    """Only a folder's own name is in the run's, so `dogs/images` would resume or reset `cats/images`'s."""
    for stage in range(1, model.scale.bit_length()):
        earlier = None
        with contextlib.suppress(UsageError):  # Damaged settings must not stand in the way of --reset.
            stage_dir = stages.directory(model.checkpoint_dir, stage)
            earlier = saved_settings.load_settings(stage_dir).get("dataset")
        if isinstance(earlier, str) and image_folder.is_other_data(earlier, folder):
            raise UsageError(
                f"dataset is {folder}, but the run in {model.train_dir} is of {earlier}, another folder of "
                "that name. Use another --train_dir, or rename the folder."
            )


def _picked(settings: object, names: Collection[str]) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in names}


def _absolute(images: ImageSetParams) -> ImageSetParams:
    """The paths are saved with the run, for commands that start in another directory."""

    def whole(path: str) -> str:
        return os.path.abspath(path) if path and files.is_local(path) else path

    if named_records.is_name(images.dataset):
        return dataclasses.replace(images, data_dir=whole(named_records.directory(images)))
    if files.gfile.isdir(images.dataset):
        return dataclasses.replace(images, dataset=whole(images.dataset))
    return images


def _refuse_idle_flags(dataset: str, given: Collection[str]) -> None:
    if named_records.is_name(dataset):
        if idle := [name for name in FOLDER_SETTINGS if name in given]:
            raise UsageError(
                f"--{idle[0]} is for a folder of images, but {dataset} names records. Leave it out, "
                f"or for a folder of that name give --dataset=./{dataset}."
            )
    elif "data_dir" in given and files.gfile.isdir(dataset):
        raise UsageError(
            f"--data_dir is for named records, but {dataset} is a folder of images. Leave it out."
        )


def _try_last_phases(
    dataset: DataSet, params: dict[str, Any], options: dict[str, Any], total_kimg: int
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        model = LAG(scratch, **params)
        schedule, length = model.schedule(total_kimg), _MEMTEST_STEPS * model.config.batch
        schedule.schedule = [
            TrainPhase(index * length, (index + 1) * length, phase.lod_start, phase.lod_stop)
            for index, phase in enumerate(schedule.schedule[-2:])
        ]
        model.train(dataset, schedule, **options)
    log.info("The model fits in memory. Nothing was kept.")


def open_trained(settings: LagEvalParams) -> tuple[LAG, DataSet, EvalSessionPro]:
    run_dir, inside = locate(settings.ckpt)
    model = LAG.load(run_dir)
    if inside in (model.checkpoint_dir, os.path.join(run_dir, best.FOLDER)):  # These hold stage folders.
        checkpoint = stages.resolve(inside, None)
    else:
        checkpoint = stages.resolve(model.checkpoint_dir, inside)
    dataset = image_sets.open_set(_images_of(settings, run_dir, checkpoint), for_training=False)
    return model, dataset, model.eval_mode(dataset, checkpoint.path)


def locate(ckpt: str) -> tuple[str, str | None]:
    """Returns the run directory, and the path in it if `ckpt` names one."""
    location = os.path.abspath(ckpt) if files.is_local(ckpt) else ckpt.rstrip("/")
    folder = location
    for _ in range(_FOLDERS_ABOVE_A_CHECKPOINT + 1):
        if files.gfile.exists(os.path.join(folder, ARGS_FILE)):
            return folder, None if folder == location else location
        folder = os.path.dirname(folder)
    raise UsageError(
        f"ckpt is {ckpt}, which is not a run directory, nor in one: there is no {ARGS_FILE}. "
        "Give the path that lag_main printed, <train_dir>/<data>/<downscaler><scale>X/LAG_..."
    )


def _images_of(settings: LagEvalParams, run_dir: str, checkpoint: checkpoints.Checkpoint) -> ImageSetParams:
    """Flags come first, then what the run saved. The original only named a folder after its data."""
    saved = saved_settings.load_settings(os.path.dirname(checkpoint.path))
    values = {name: saved[name] for name in fields_of(ImageSetParams) if name in saved}
    values.setdefault("dataset", os.path.basename(os.path.dirname(os.path.dirname(run_dir))))
    if os.environ.get(named_records.DIRECTORY_VARIABLE):
        values.pop("data_dir", None)
    given = {
        name: value
        for name, value in _picked(settings, ("dataset", "data_dir", "image_size")).items()
        if value
    }
    images = ImageSetParams(
        **checked(ImageSetParams, {**values, **given, "skip_bad_records": settings.skip_bad_records})
    )
    _refuse_idle_flags(images.dataset, given)
    if not (settings.dataset or named_records.is_name(images.dataset) or files.gfile.isdir(images.dataset)):
        raise UsageError(f"This run's data, {images.dataset}, cannot be found. Give it with --dataset.")
    return images
