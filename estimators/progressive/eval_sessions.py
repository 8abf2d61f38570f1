"""A trained model, restored into a graph of its own."""

import os
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from estimators import checkpoints
from estimators.checkpoints import variables
from estimators.console import no_deprecation_notices
from estimators.progressive import hardware, stages


class EvalSession:
    """Builds `model(**params)`, and restores `ckpt` or else the newest checkpoint in `checkpoint_dir`.

    It has `graph`, `global_step`, `ops`, `sess` and `checkpoint`, with that one's `path` and `step`.
    """

    def __init__(
        self, model: Callable[..., Any], checkpoint_dir: str, ckpt: str | None = None, **params: Any
    ) -> None:
        self.checkpoint = self._find(os.fspath(checkpoint_dir), ckpt)
        self.graph = tf.Graph()
        with self.graph.as_default(), no_deprecation_notices():
            self.global_step = tf.train.get_or_create_global_step()
            self.ops = model(**params)
            variables.check_fits(self.checkpoint.path, tf.train.Scaffold())
            self.sess = self._restore()

    def _find(self, checkpoint_dir: str, ckpt: str | None) -> checkpoints.Checkpoint:
        return find(checkpoint_dir, ckpt)

    def _restore(self) -> Any:
        return restored_session(self.checkpoint)


class EvalSessionPro(EvalSession):
    """The same for the newest checkpoint of any stage. Its graph is final.

    Once `lod` is set, it is fed to `ops.lod` in every run that does not feed that itself.
    """

    lod: float | None = None

    def _find(self, checkpoint_dir: str, ckpt: str | None) -> checkpoints.Checkpoint:
        return stages.resolve(checkpoint_dir, ckpt)

    def _restore(self) -> Any:
        return tf.train.SingularMonitoredSession(
            [_FeedLodHook(self)],
            config=hardware.session_config(),
            checkpoint_filename_with_path=self.checkpoint.path,
        )


class _FeedLodHook(tf.train.SessionRunHook):
    def __init__(self, owner: EvalSessionPro) -> None:
        self._owner = owner

    def before_run(self, run_context: Any) -> tf.train.SessionRunArgs | None:
        placeholder, lod = getattr(self._owner.ops, "lod", None), self._owner.lod
        if placeholder is None or lod is None or placeholder in (run_context.original_args.feed_dict or {}):
            return None
        return tf.train.SessionRunArgs([], {placeholder: lod})


def find(checkpoint_dir: str, ckpt: str | None) -> checkpoints.Checkpoint:
    return checkpoints.resolve(os.fspath(ckpt or checkpoint_dir), "ckpt" if ckpt else "checkpoint_dir")


def restored_session(checkpoint: checkpoints.Checkpoint) -> tf.Session:
    """Opens a session on the default graph."""
    session = tf.Session(config=hardware.session_config())
    tf.train.Saver().restore(session, checkpoint.path)
    return session
