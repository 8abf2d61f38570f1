"""One training run in a model directory: its lock, checkpoint and hooks.

It needs no Estimator, only a MonitoredSession.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import tensorflow.compat.v1 as tf

from estimators import checkpoints, files
from estimators.checkpoints import Checkpoint, recovery, saved_settings, variables
from estimators.console import log, no_deprecation_notices
from estimators.errors import Error
from estimators.hooks import bad_records
from estimators.hooks.divergence import FiniteLossHook, numeric_checks_explained
from estimators.hooks.progress import TrainingProgressHook
from estimators.hooks.saver import BackgroundSaverHook, SaverHook
from estimators.hooks.stop import StopOnSignalHook
from estimators.loops.lock import TrainerLock
from estimators.signals import StopSignals


class RestoreError(checkpoints.UnreadableCheckpointError):
    """Restoring found damage in a checkpoint that had passed the quick check for buckets."""


@dataclasses.dataclass
class TrainingRun:
    """Made by `open_run`. Ask it for `hooks` each time a training graph has been built."""

    config: Any  # A RunConfig: the directory, when to save, and whether this task is the chief.
    last_step: int
    settings: Mapping[str, Any]
    checkpoint: Checkpoint | None  # The newest one, kept up to date.
    signals: StopSignals
    lock: TrainerLock | None
    cleanup: contextlib.ExitStack

    def recover_finished_run(self) -> None:
        """Recovers the directory of a run with nothing to train, if its last save did not finish."""
        if self.lock and self.checkpoint and not files.gfile.exists(f"{self.checkpoint.path}.meta"):
            recovery.recover(self.config.model_dir, self.checkpoint, self.config, saver=None)

    @property
    def step(self) -> int:
        return self.checkpoint.step if self.checkpoint else 0

    def hooks(
        self,
        loss: tf.Tensor,
        scaffold: tf.train.Scaffold,
        *,
        batch_size: int | None = None,
        milestone_steps: int | None = None,
        at_milestone: Callable[[Checkpoint], object] = lambda checkpoint: None,
        save_in_background: bool = False,
    ) -> list[tf.train.SessionRunHook]:
        """Readies the directory for the default graph, and returns the hooks to train it with.

        At each multiple of `milestone_steps`, a checkpoint is saved and handed to `at_milestone`.
        """
        self._prepare_directory(scaffold)
        progress = TrainingProgressHook(loss, self.last_step, batch_size)
        self.cleanup.callback(progress.close)
        hooks = [FiniteLossHook(loss), progress, bad_records.SkippedRecordsHook()]

        def after_save(checkpoint: Checkpoint, is_milestone: bool) -> None:
            self.checkpoint = checkpoint
            if is_milestone and checkpoint.step < self.last_step:
                with self.signals.immediate():
                    at_milestone(checkpoint)

        if lock := self.lock:

            def before_save() -> None:
                lock.confirm()
                saved_settings.save(self.config.model_dir, self.settings)

            kind = BackgroundSaverHook if save_in_background else SaverHook
            saver = kind(self.config, scaffold, milestone_steps, before_save, after_save)
            self.cleanup.callback(saver.close)
            hooks.append(saver)
        return [*hooks, StopOnSignalHook(self.signals)]

    def _prepare_directory(self, scaffold: tf.train.Scaffold) -> None:
        """Checks that the checkpoint fits the model, and only then recovers the directory."""
        model_dir = self.config.model_dir
        changed = saved_settings.changes(model_dir, self.settings).values()
        if self.checkpoint:
            variables.check_fits(self.checkpoint.path, scaffold, changed)
        if not self.lock:
            if self.checkpoint:
                recovery.wait_until_current(model_dir, self.checkpoint)
            return
        if self.checkpoint:
            log.info("Resuming from %s", self.checkpoint.path)
            if changed:
                log.info("Changed since the last run: %s.", "; ".join(changed))
        elif saved_settings.FILE_NAME in files.names_in(model_dir):
            log.warning("An earlier run in %s left no checkpoint, so this one starts at step 0.", model_dir)
        saver = scaffold.saver or next(iter(tf.get_collection(tf.GraphKeys.SAVERS)), None)
        recovery.recover(model_dir, self.checkpoint, self.config, saver)
        if not self.checkpoint:  # Otherwise they go on describing that checkpoint until there is a newer one.
            saved_settings.save(model_dir, self.settings)


@contextlib.contextmanager
def open_run(
    config: Any, last_step: int, settings: Mapping[str, Any], fixed_settings: Collection[str] = ()
) -> Iterator[TrainingRun]:
    """Locks the model directory and finds the checkpoint to resume from.

    Inside, failures get plain messages, and SIGTERM or Ctrl-C ends training with a checkpoint.
    """
    model_dir = config.model_dir
    checkpoints.refuse_wildcards(model_dir, "model_dir")
    with contextlib.ExitStack() as stack:
        signals = stack.enter_context(StopSignals())
        stack.enter_context(no_deprecation_notices())
        stack.enter_context(bad_records.as_usage_errors())
        stack.enter_context(numeric_checks_explained())
        stack.enter_context(files.output_directory(model_dir, "model_dir"))
        lock = stack.enter_context(TrainerLock(model_dir)) if config.is_chief else None
        checkpoint = checkpoints.newest_intact(model_dir)
        if checkpoint:
            saved_settings.refuse_changes(model_dir, settings, fixed_settings)
        run = TrainingRun(config, last_step, settings, checkpoint, signals, lock, stack)
        try:
            yield run
        except tf.errors.ResourceExhaustedError as error:
            raise Error(
                f"Out of memory or disk space: {files.reason(error)}. If memory, lower the batch size."
            ) from error
        except (tf.errors.DataLossError, tf.errors.OutOfRangeError, tf.errors.NotFoundError):
            if checkpoint and run.checkpoint is checkpoint:
                _blame_if_damaged(checkpoint)
            raise
        finally:
            if signals.received and run.checkpoint:
                log.info("Run the same command again to resume from step %d.", run.step)
        signals.raise_if_received()


def _blame_if_damaged(checkpoint: Checkpoint) -> None:
    try:
        checkpoints.verify(checkpoint.path, restore_failed=True)
    except checkpoints.UnreadableCheckpointError as error:
        raise RestoreError(f"{error} Delete it, to resume from an older one.") from None
