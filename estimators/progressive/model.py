"""The classes that a model extends: a run directory, training and evaluation."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import tensorflow.compat.v1 as tf

from estimators import checkpoints, files
from estimators.checkpoints import variables
from estimators.console import log, printable
from estimators.errors import Error, UsageError
from estimators.loops.lock import TrainerLock
from estimators.progressive import eval_sessions, loop, stages
from estimators.progressive.data import DataSet
from estimators.progressive.eval_sessions import EvalSession, EvalSessionPro
from estimators.progressive.options import TrainOptions
from estimators.progressive.schedule import TrainPhase, TrainSchedule, phase_in_stage

M = TypeVar("M", bound="Model")

ARGS_FILE = os.path.join("args", "args.json")
_MAX_ARGS_BYTES = 1 << 20


class AttrDict(dict[str, Any]):
    """A dict whose keys are also attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


class Model:
    """A model that is trained in one session. Override `model`, and perhaps `train_step`.

    Attributes:
        train_dir: The run directory: the one given, and below it `experiment_name`.
        params: The constructor's keywords. They name the run, and go to `model` and `add_summaries`.
        sess: While training, the monitored session. Its hooks fetch the reported values in each run.
        tf_sess: The plain session inside it, which runs no hooks.
        nimg_cur: The images seen before the current step.
        options: The `TrainOptions` in use.
        tmp: For a subclass's own use.
    """

    ops: Any = None  # Set only by a subclass that builds its graph in its constructor.
    _is_loaded = False

    def __init__(self, train_dir: str, **params: Any) -> None:
        self.params = params
        self.options = TrainOptions()
        self.eval: Any = None
        self.sess: Any = None
        self.tf_sess: Any = None
        self.nimg_cur = 0
        self.tmp = AttrDict()
        self.train_dir = os.path.expanduser(train_dir)
        if not self._is_loaded:
            self.train_dir = os.path.join(self.train_dir, self.experiment_name(**params))
        checkpoints.refuse_wildcards(self.train_dir, "The run directory")
        if not self._is_loaded:
            self.create_initial_files()
        listed = "  ".join(f"{name}={value}" for name, value in sorted(params.items()))
        log.info("Model %s  %s", type(self).__name__, printable(listed))

    @classmethod
    def load(cls: type[M], train_dir: str) -> M:
        """Rebuilds the object of a run directory from its saved parameters. Writes nothing."""
        model = cls.__new__(cls)
        model._is_loaded = True
        cls.__init__(model, os.fspath(train_dir), **cls.read_args(os.path.expanduser(train_dir)))
        return model

    @classmethod
    def read_args(cls, train_dir: str) -> dict[str, Any]:
        path = os.path.join(train_dir, ARGS_FILE)
        if not files.gfile.exists(path):
            raise UsageError(f"{train_dir} is not a run directory: it has no {ARGS_FILE}. Check the path.")
        params = files.read_json(path, _MAX_ARGS_BYTES)
        if not isinstance(params, dict):
            raise UsageError(f"{path} must hold an object of the model's parameters. Fix it.")
        return params

    def experiment_name(self, **params: Any) -> str:
        return "_".join([type(self).__name__, *(f"{name}{value}" for name, value in sorted(params.items()))])

    @property
    def arg_dir(self) -> str:
        return os.path.join(self.train_dir, os.path.dirname(ARGS_FILE))

    @property
    def checkpoint_dir(self) -> str:
        return os.path.join(self.train_dir, "tf")

    @property
    def summary_dir(self) -> str:
        return os.path.join(self.checkpoint_dir, "summaries")

    def create_initial_files(self) -> None:
        with files.output_directory(self.train_dir, "The run directory"), files.writing(self.train_dir):
            files.gfile.makedirs(self.arg_dir)
            files.gfile.makedirs(self.summary_dir)
        self.save_args()

    def save_args(self, **extra: Any) -> None:
        path = os.path.join(self.train_dir, ARGS_FILE)
        content = json.dumps({**self.params, **extra}, sort_keys=True, indent=4).encode()
        if not files.gfile.exists(path) or files.read_bytes(path) != content:
            files.write_atomically(path, content)

    def reset_files(self) -> None:
        """Deletes the run, and makes its directory anew. Refused while a trainer is at work in it."""
        self.create_initial_files()
        with TrainerLock(self.checkpoint_dir), files.writing(self.train_dir):
            files.remove(self.train_dir)
        self.create_initial_files()

    def model(self, *args: Any, **kwargs: Any) -> Any:
        """Builds the graph from `dataset`, `total_steps` and the parameters. Returns its ops by name.

        The default `train_step` needs `x`, `label` and `train_op`, which advances the global step by one.
        `loss`, or without it the first reported value, is shown as progress and has to stay finite.
        """
        raise NotImplementedError

    def add_summaries(self, dataset: DataSet, ops: Any, **kwargs: Any) -> None:
        """Override it to add summaries beyond those of `HookReport.log_tensor`."""

    def train_step(self, data: Iterator[Any], ops: Any) -> None:
        batch = next(data)
        self.sess.run(ops.train_op, {ops.x: batch["x"], ops.label: batch["label"]})

    def train(self, dataset: DataSet, **options: Any) -> int:
        """Trains or resumes, and returns the step reached. The keywords are those of `TrainOptions`."""
        self._set_options(options)
        return loop.train(self, dataset)

    def _set_options(self, options: dict[str, Any]) -> None:
        own = {"batch": self.params["batch"]} if "batch" in self.params else {}
        self.options = TrainOptions(**{**own, **options})
        if own and own["batch"] != self.options.batch:
            raise UsageError(
                f"batch is {self.options.batch}, but the model has {own['batch']}. Give it once."
            )

    def eval_mode(self, ckpt: str | None = None, **kwargs: Any) -> Any:
        """Restores `ckpt`, or the newest one, into an `EvalSession` of the parameters and `kwargs`.

        If `self.ops` is set, the model is in the default graph already, as in MixMatch and FixMatch. Then it
        is restored into `self.session`, with its step in `self.tmp.step`, and the result is the model itself.
        """
        if self.ops is not None and tf.global_variables():
            checkpoint = eval_sessions.find(self.checkpoint_dir, ckpt)
            variables.check_fits(checkpoint.path, tf.train.Scaffold())
            self.session = eval_sessions.restored_session(checkpoint)
            self.tmp.step = checkpoint.step
            self._announce(checkpoint)
            return self
        return self._open_eval(EvalSession, ckpt, kwargs)

    def _open_eval(self, kind: type[EvalSession], ckpt: str | None, kwargs: dict[str, Any]) -> Any:
        if self.eval is not None:
            raise Error("eval_mode has been called already. Use its result, `eval`, or load the model again.")
        self.eval = kind(self.model, self.checkpoint_dir, ckpt, **{**self.params, **kwargs})
        self._announce(self.eval.checkpoint)
        return self.eval

    def _announce(self, checkpoint: checkpoints.Checkpoint) -> None:
        log.info("Eval model %s at global_step %d", type(self).__name__, checkpoint.step)


class ModelPro(Model):
    """A model that grows. Override `model` and `stage_scopes`.

    `model` is called for each phase, and also gets `lod_start`, `lod_stop` and `lod_max`. The default
    `train_step` also feeds `ops.lod`.
    """

    def stage_scopes(self, stage: int) -> Sequence[str]:
        """Returns the scopes, or single variables, of every stage up to this one. Growing keeps them."""
        raise NotImplementedError

    def add_summaries(  # type: ignore[override]
        self, dataset: DataSet, ops: Any, lod_fn: Callable[[], float], **kwargs: Any
    ) -> None:
        """`lod_fn` returns the lod of the current step."""

    def train_step(self, data: Iterator[Any], lod: float, ops: Any) -> None:  # type: ignore[override]
        batch = next(data)
        self.sess.run(ops.train_op, {ops.x: batch["x"], ops.label: batch["label"], ops.lod: lod})

    def train(self, dataset: DataSet, schedule: TrainSchedule, **options: Any) -> int:  # type: ignore[override]
        """Trains or resumes, and returns the step reached. The keywords are those of `TrainOptions`."""
        if "total_kimg" in options:
            raise UsageError(
                "total_kimg does nothing with a schedule. Give it to TrainSchedule as stop_kimg."
            )
        self._set_options(options)
        return loop.train_in_phases(self, dataset, schedule)

    def eval_mode(  # type: ignore[override]
        self, dataset: DataSet | None = None, ckpt: str | None = None, **kwargs: Any
    ) -> EvalSessionPro:
        """Restores `ckpt`, or the newest checkpoint, at the stage and lod at which it was saved."""
        checkpoint = stages.resolve(self.checkpoint_dir, ckpt)
        stage = stages.stage_of(checkpoint)
        phases, batch = self.phases_of(checkpoint)
        phase = phase_in_stage(phases, stage, checkpoint.step * batch)
        if phase is None:
            raise UsageError(
                f"{checkpoint.path} is of stage {stage}, which its run's schedule does not have."
            )
        lod = phase.lod(checkpoint.step * batch)
        lods = {"lod_start": phase.lod_start, "lod_stop": stage, "lod_max": phases[-1].lod_stop}
        session = self._open_eval(
            EvalSessionPro, checkpoint.path, {"dataset": dataset, "total_steps": 1, **lods, **kwargs}
        )
        session.lod = lod
        if lod < phases[-1].lod_stop:
            log.warning(
                "The model has not finished growing: it is at lod %.2f of %d.", lod, phases[-1].lod_stop
            )
        return session

    def phases_of(self, checkpoint: checkpoints.Checkpoint) -> tuple[Sequence[TrainPhase], int]:
        """Returns the phases and the batch size of a checkpoint's run.

        The original trainer saved neither. Override this if the parameters tell them.
        """
        if saved := loop.saved_progress(checkpoint):
            return saved
        log.warning("%s has no saved schedule; taking its stage for fully faded in.", checkpoint.path)
        stage = stages.stage_of(checkpoint)
        return [TrainPhase(0, 1, stage, stage)], 1
