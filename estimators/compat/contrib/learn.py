"""`tf.contrib.learn`'s `RunConfig` and `ModeKeys`, for programs that use them with a core Estimator."""

from typing import Any

import tensorflow.compat.v1 as tf

_DEFAULT_SECS = 0  # Stands for 600 s, unless steps are given.


class ModeKeys(tf.estimator.ModeKeys):
    """Estimator's modes, and the older name of PREDICT."""

    INFER = tf.estimator.ModeKeys.PREDICT

    @classmethod
    def validate(cls, key: str) -> None:
        if key not in (cls.TRAIN, cls.EVAL, cls.INFER):
            raise ValueError(
                f"The mode is {key!r}, but must be {cls.TRAIN!r}, {cls.EVAL!r} or {cls.INFER!r}."
            )


class RunConfig(tf.estimator.RunConfig):
    """The core RunConfig, with the older class's arguments.

    `num_cores`, `log_device_placement` and `gpu_memory_fraction` make `tf_config`, which the sessions use
    unless there is a `session_config`.
    """

    def __init__(
        self,
        master: str | None = None,
        num_cores: int = 0,
        log_device_placement: bool = False,
        gpu_memory_fraction: float = 1,
        tf_random_seed: int | None = None,
        save_summary_steps: int = 100,
        save_checkpoints_secs: int | None = _DEFAULT_SECS,
        save_checkpoints_steps: int | None = None,
        keep_checkpoint_max: int = 5,
        keep_checkpoint_every_n_hours: float = 10000,
        log_step_count_steps: int = 100,
        protocol: str | None = None,
        evaluation_master: str = "",
        model_dir: str | None = None,
        session_config: Any = None,
        session_creation_timeout_secs: int = 7200,
    ) -> None:
        self.tf_config = tf.ConfigProto(
            allow_soft_placement=True,
            log_device_placement=log_device_placement,
            inter_op_parallelism_threads=num_cores,
            intra_op_parallelism_threads=num_cores,
            gpu_options={"per_process_gpu_memory_fraction": gpu_memory_fraction},
        )
        if session_config is None and (num_cores or log_device_placement or gpu_memory_fraction != 1):
            session_config = self.tf_config
        if save_checkpoints_secs == _DEFAULT_SECS:
            save_checkpoints_secs = 600 if save_checkpoints_steps is None else None
        super().__init__(
            model_dir=model_dir,
            tf_random_seed=tf_random_seed,
            save_summary_steps=save_summary_steps,
            save_checkpoints_steps=save_checkpoints_steps,
            save_checkpoints_secs=save_checkpoints_secs,
            session_config=session_config,
            keep_checkpoint_max=keep_checkpoint_max,
            keep_checkpoint_every_n_hours=keep_checkpoint_every_n_hours,
            log_step_count_steps=log_step_count_steps,
            protocol=protocol,
            session_creation_timeout_secs=session_creation_timeout_secs,
        )
        self._master = self.master if master is None else master
        self._evaluation_master = evaluation_master or self.evaluation_master
