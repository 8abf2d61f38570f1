"""The training loop of `Model` and `ModelPro`: a graph and a session for each phase, under one lock."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import tensorflow.compat.v1 as tf

from estimators import files
from estimators.checkpoints import Checkpoint, saved_settings
from estimators.console import log
from estimators.devices import Device
from estimators.distributed import cluster
from estimators.errors import UsageError
from estimators.hooks.divergence import name_loss_terms
from estimators.loops.training_run import TrainingRun, open_run
from estimators.progressive import data, hardware, report, stages
from estimators.progressive.data import DataSet
from estimators.progressive.schedule import KIMG, TrainPhase, TrainSchedule
from estimators.signals import StopSignals

if TYPE_CHECKING:
    from estimators.progressive.model import Model, ModelPro

_PREFETCHED_BATCHES = 2
_FIXED_SETTINGS = ("batch",)  # It turns the step into a place in the schedule.


def train(model: "Model", dataset: DataSet) -> int:
    total_steps = model.options.total_kimg * KIMG // model.options.batch
    last_step = total_steps + 1  # One more than it says, as in the original.
    with _open(model, dataset, last_step, {}) as (run, batches):
        if run.step >= last_step:
            return _nothing_to_train(model, run.step)
        with _new_graph(model, run.step):
            ops = model.model(dataset=dataset, total_steps=total_steps, **model.params)
            model.add_summaries(dataset, ops, **model.params)
            train_step = functools.partial(model.train_step, batches(run.step), ops)
            _run_session(model, run, _Saver(model.options.keep_checkpoint_max), ops, train_step, last_step)
        return run.step


def train_in_phases(model: "ModelPro", dataset: DataSet, schedule: TrainSchedule) -> int:
    batch = model.options.batch
    last_step = schedule.total_nimg // batch
    if not last_step:
        raise UsageError(
            f"batch is {batch}, but the whole schedule has {schedule.total_nimg} images. Lower it."
        )
    phases = {"train_phases": [dataclasses.astuple(phase) for phase in schedule.schedule]}
    with _open(model, dataset, last_step, phases) as (run, batches):
        run.checkpoint = stages.newest_intact(model.checkpoint_dir)
        if run.checkpoint:
            saved_settings.refuse_changes(os.path.dirname(run.checkpoint.path), run.settings, _FIXED_SETTINGS)
        remaining = _remaining_phases(schedule.schedule, run.checkpoint, batch)
        if not remaining:
            return _nothing_to_train(model, run.step)
        all_batches = batches(run.step)
        for phase in remaining:
            _train_phase(model, dataset, schedule, phase, run, all_batches)
        return run.step


def saved_progress(checkpoint: Checkpoint) -> tuple[list[TrainPhase], int] | None:
    """Returns the phases and the batch size of the run that wrote a checkpoint, if that was this loop."""
    settings = saved_settings.load_settings(os.path.dirname(checkpoint.path))
    if "train_phases" not in settings:
        return None
    return [TrainPhase(*phase) for phase in settings["train_phases"]], settings["batch"]


def _remaining_phases(
    phases: Sequence[TrainPhase], newest: Checkpoint | None, batch: int
) -> list[TrainPhase]:
    """A phase without a step left remains only if it has to hand the weights on to a new stage."""
    step, stage = (newest.step, stages.stage_of(newest)) if newest else (0, None)
    remaining = []
    for phase in phases:
        grows = stage is not None and phase.lod_stop > stage
        if not grows and step >= phase.nimg_stop // batch:
            continue
        if newest and stage is not None and phase.lod_stop - stage not in (0, 1):
            raise UsageError(
                f"{newest.path} does not fit the schedule: the next phase is in stage {phase.lod_stop}, "
                f"which cannot follow stage {stage}. Use the schedule that it was trained with."
            )
        remaining.append(phase)
        step, stage = max(step, phase.nimg_stop // batch), phase.lod_stop
    return remaining


def _train_phase(
    model: "ModelPro",
    dataset: DataSet,
    schedule: TrainSchedule,
    phase: TrainPhase,
    run: TrainingRun,
    batches: Iterator[Any],
) -> None:
    log.info(
        "Resume step %d  Phase %dK:%dK  LOD %d:%d",
        run.step,
        phase.nimg_start // KIMG,
        phase.nimg_stop // KIMG,
        phase.lod_start,
        phase.lod_stop,
    )
    stage_dir = stages.directory(model.checkpoint_dir, phase.lod_stop)
    run.config = run.config.replace(model_dir=stage_dir)

    def lod() -> float:
        return phase.lod(model.nimg_cur)

    with _new_graph(model, run.step), files.output_directory(stage_dir, "train_dir"):
        ops = model.model(
            dataset=dataset,
            lod_start=phase.lod_start,
            lod_stop=phase.lod_stop,
            lod_max=schedule.lod_max,
            total_steps=run.last_step,
            **model.params,
        )
        model.add_summaries(dataset, ops, lod, **model.params)
        saver = _Saver(model.options.keep_checkpoint_max)
        if run.checkpoint and stages.stage_of(run.checkpoint) < phase.lod_stop:
            growth = stages.Growth(run.checkpoint, model.stage_scopes(phase.lod_stop - 1))
            if run.lock:
                run.lock.confirm()
            saved_settings.save(stage_dir, run.settings)
            run.checkpoint = growth.write(saver, stage_dir, hardware.session_config())
        last_step = phase.nimg_stop // model.options.batch
        if run.step < last_step:
            _run_session(model, run, saver, ops, lambda: model.train_step(batches, lod(), ops), last_step)


@contextlib.contextmanager
def _open(
    model: "Model", dataset: DataSet, last_step: int, more_settings: Mapping[str, Any]
) -> Iterator[tuple[TrainingRun, Callable[[int], Iterator[Any]]]]:
    """Yields the run, and a function that starts the batches from a step on."""
    options = model.options
    config = tf.estimator.RunConfig(model.checkpoint_dir).replace(
        save_checkpoints_secs=options.save_checkpoints_secs or None, save_checkpoints_steps=None
    )
    settings = {**model.params, **options.settings, **more_settings, "batch": options.batch}

    def batches(step: int) -> Iterator[Any]:
        with dataset.graph.as_default():
            if options.random_seed is not None:
                tf.set_random_seed(options.seed_at(step))
            train_after = getattr(dataset, "train_after", None)
            examples = train_after(step * options.batch) if train_after else dataset.train
            return data.as_iterator(examples.batch(options.batch).prefetch(_PREFETCHED_BATCHES), dataset.sess)

    if cluster.member():
        raise UsageError("TF_CONFIG describes a cluster, but this loop trains on one machine. Unset it.")
    log.info("Running on %s.", Device().describe())
    with open_run(config, last_step, settings, _FIXED_SETTINGS) as run:
        try:
            yield run, batches
        finally:
            tf.summary.FileWriterCache.clear()
            data.report_skipped(dataset)


def _nothing_to_train(model: "Model", step: int) -> int:
    log.info("%s is at step %d already; nothing to train.", model.train_dir, step)
    model.nimg_cur = step * model.options.batch
    return step


@contextlib.contextmanager
def _new_graph(model: "Model", step: int) -> Iterator[None]:
    with tf.Graph().as_default():
        tf.set_random_seed(model.options.seed_at(step))
        tf.train.get_or_create_global_step()
        yield


class _Saver(tf.train.Saver):
    restores_every_name = True

    def __init__(self, max_to_keep: int) -> None:
        super().__init__(max_to_keep=max_to_keep, save_relative_paths=True)


def _run_session(
    model: "Model",
    run: TrainingRun,
    saver: tf.train.Saver,
    ops: Any,
    train_step: Callable[[], object],
    last_step: int,
) -> None:
    """Trains the default graph from `run.checkpoint` up to `last_step`, and saves it."""
    options = model.options
    global_step = tf.train.get_global_step()
    scaffold = tf.train.Scaffold(saver=saver)
    bad_data = None
    with (
        _shared_hooks(run, _watched_loss(ops), scaffold, options.batch) as hooks,
        tf.train.MonitoredTrainingSession(
            checkpoint_dir=run.config.model_dir,  # Its `checkpoint` file now names `run.checkpoint`.
            scaffold=scaffold,
            hooks=[
                *hooks,
                report.HookReport(options.report_kimg * KIMG, options.batch),
                tf.train.StopAtStepHook(last_step=last_step),
                _ExposeSessionHook(model),
            ],
            config=hardware.session_config(options.log_device_placement),
            save_checkpoint_secs=None,
            save_summaries_steps=options.summary_steps,
        ) as model.sess,
    ):
        run.signals.deferred = True
        while True:
            model.nimg_cur = options.batch * int(model.tf_sess.run(global_step))
            if model.sess.should_stop() or run.signals.received:
                break
            try:
                train_step()
            except UsageError as error:  # Leaving the session without an exception saves the work so far.
                bad_data = error
                break
    if bad_data:
        raise bad_data
    run.signals.raise_if_received()
    if run.step < last_step:
        raise UsageError(f"The data ended at step {run.step} of {last_step}. Make dataset.train repeat.")


@contextlib.contextmanager
def _shared_hooks(
    run: TrainingRun, loss: tf.Tensor, scaffold: tf.train.Scaffold, batch: int
) -> Iterator[list[tf.train.SessionRunHook]]:
    """Yields one session's hooks. They do not see signals: a `train_step` may make several runs."""
    with contextlib.ExitStack() as cleanup:
        session_run = dataclasses.replace(run, signals=StopSignals(), cleanup=cleanup)
        try:
            yield session_run.hooks(loss, scaffold, batch_size=batch)
        finally:
            run.checkpoint = session_run.checkpoint
            run.signals.deferred = False


def _watched_loss(ops: Any) -> tf.Tensor:
    """Returns what the progress line shows, and what has to stay finite."""
    terms = report.reported()
    name_loss_terms(dict(terms))
    return getattr(ops, "loss", terms[0][1] if terms else tf.zeros([0]))


class _ExposeSessionHook(tf.train.SessionRunHook):
    def __init__(self, model: "Model") -> None:
        self._model = model

    def after_create_session(self, session: tf.Session, coord: Any) -> None:
        self._model.tf_sess = session
