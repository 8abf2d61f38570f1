"""LAG, the Latent Adversarial Generator: super-resolution that grows from 2x to its full scale."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from estimators import devices
from estimators.checkpoints import Checkpoint
from estimators.distributed import cluster
from estimators.errors import UsageError
from estimators.progressive import (
    AttrDict,
    DataSet,
    EvalSessionPro,
    HookReport,
    TrainPhase,
    TrainSchedule,
    hardware,
)
from estimators.progressive.model import ARGS_FILE
from model_fns import lag_training
from model_fns.nets import lag as net
from model_fns.nets.resampling import to_nchw, to_nhwc, up
from model_fns.super_resolution import PIXEL_LEVELS, SRESPro
from params.fields import checked, fields_of
from params.lag import LagParams

__all__ = ["LAG"]


class LAG(SRESPro):
    """Its parameters are the fields of `params.lag.LagParams`. Missing ones get their defaults."""

    def __init__(self, train_dir: str, **params: Any) -> None:
        self.config = LagParams(**checked(LagParams, params))
        super().__init__(train_dir, **dataclasses.asdict(self.config))

    @classmethod
    def read_args(cls, train_dir: str) -> dict[str, Any]:
        saved = super().read_args(train_dir)
        path = os.path.join(train_dir, ARGS_FILE)
        if missing := [name for name in fields_of(LagParams) if name not in saved]:
            raise UsageError(f"{path} is not that of a LAG run: it lacks {', '.join(missing)}.")
        try:
            # `save_args` may have added others.
            return checked(LagParams, {name: saved[name] for name in fields_of(LagParams)})
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from None

    def schedule(self, total_kimg: int = 0) -> TrainSchedule:
        self.config.check_length(total_kimg)
        return TrainSchedule(
            2, self.scale, self.config.transition_kimg, self.config.training_kimg, total_kimg
        )

    def phases_of(self, checkpoint: Checkpoint) -> tuple[Sequence[TrainPhase], int]:
        # How long the last phase was makes no difference to the lod.
        return self.schedule(self.config.growth_kimg + 1).schedule, self.config.batch

    def stage_scopes(self, stage: int) -> list[str]:
        families = ("opt", f"{net.GENERATOR_SCOPE}/stage", f"{net.CRITIC_SCOPE}/stage")
        return ["global_step", *(f"{family}_{k}/" for family in families for k in range(stage + 1))]

    def eval_mode(  # type: ignore[override]
        self, dataset: DataSet | None = None, ckpt: str | None = None, **kwargs: Any
    ) -> EvalSessionPro:
        """Builds the generator alone, unless `is_training=True` is given."""
        return super().eval_mode(dataset, ckpt, **{"is_training": False, **kwargs})

    def model(
        self,
        dataset: DataSet,
        lod_start: int,
        lod_stop: int,
        lod_max: int,
        is_training: bool = True,
        **_: Any,
    ) -> AttrDict:
        """The placeholders and results are NCHW. The networks are NHWC, which a CPU can run."""
        config = self.config
        check_fits(config, dataset, is_training, self.options.num_replicas)
        x = tf.placeholder(tf.float32, [None, dataset.colors, dataset.height, dataset.width], "x")
        y = tf.placeholder(tf.float32, [None, dataset.colors, None, None], "y")
        noise = tf.placeholder(tf.float32, [], "noise")
        lod = tf.placeholder(tf.float32, [], "lod")
        filters = [max(config.filters_min, config.filters >> stage) for stage in range(lod_max + 1)]
        layout = net.Layout(filters, config.blocks, lod_start, lod_stop, alpha=lod - lod_start)

        # First, so that with several GPUs it is the towers that place the variables.
        training = self._training_ops(to_nhwc(x), lod, layout, lod_max) if is_training else {}

        def enlarged(lores: tf.Tensor, deviation: tf.Tensor | float) -> tf.Tensor:
            return to_nchw(up(self._averaged_generator(lores, deviation, layout), 1 << (lod_max - lod_stop)))

        lores = self.downscale(to_nhwc(x))
        return AttrDict(
            x=x,
            y=y,
            noise=noise,
            lod=lod,
            downscale_op=to_nchw(lores),
            upscale_op=to_nchw(up(to_nhwc(y), self.scale)),
            sres_op=enlarged(to_nhwc(y), noise),
            eval_op=enlarged(lores, 0.0),
            **training,
        )

    def _noise_for(self, lores: tf.Tensor) -> tf.Tensor:
        shape = [*tf.unstack(tf.shape(lores)[:3]), self.config.noise_dim]
        return tf.ensure_shape(tf.random.normal(shape), [*lores.shape.as_list()[:3], self.config.noise_dim])

    def _averaged_generator(
        self, lores: tf.Tensor, deviation: tf.Tensor | float, layout: net.Layout
    ) -> tf.Tensor:
        getter = lag_training.averaged if self.config.weight_avg else None
        return net.generator(lores, deviation * self._noise_for(lores), layout, getter)

    def _training_ops(
        self, images: tf.Tensor, lod: tf.Tensor, layout: net.Layout, lod_max: int
    ) -> dict[str, Any]:
        config = self.config

        def tower(part: tf.Tensor) -> list[tf.Tensor]:
            real, lores = lag_training.target(part, layout, lod_max), self.downscale(part)
            losses = lag_training.losses(
                real,
                lores,
                noise=self._noise_for(lores),
                mix=tf.random.uniform(tf.shape(part)[:1]),
                layout=layout,
                lod_max=lod_max,
                downscale=self.downscale,
                wass_target=config.wass_target,
            )
            return [*losses, tf.reduce_mean(tf.square(self._averaged_generator(lores, 0.0, layout) - real))]

        *terms, mse = hardware.mean_over_replicas(tower, images, self.options.num_replicas)
        losses = lag_training.Losses(*terms)
        reported = {**losses._asdict(), "rmse_ema": PIXEL_LEVELS * tf.sqrt(mse), "lod": lod}
        for name, value in reported.items():
            HookReport.log_tensor(value, name)

        # Adam undoes a factor on its loss, so `ttur` changes almost nothing. It is kept from the original.
        critic_loss = config.ttur * (losses.dreal + losses.dfake + losses.gp)
        generator_loss = losses.gfake + config.mse_weight * losses.gmse
        # The critic comes first, because the order numbers the optimizers' variables.
        by_scope = {net.CRITIC_SCOPE: critic_loss, net.GENERATOR_SCOPE: generator_loss}
        train_op = lag_training.update(
            by_scope, layout.lod_stop + 1, config.lr, config.weight_avg, after=[mse]
        )
        return {"train_op": train_op, "loss": critic_loss + generator_loss}


def check_fits(
    config: LagParams, dataset: DataSet, is_training: bool, num_replicas: int | None = None
) -> None:
    """Raises a UsageError unless the model suits the data and this machine."""
    if dataset.height % config.scale or dataset.width % config.scale:
        raise UsageError(
            f"scale is {config.scale}, which does not divide the {dataset.height} x {dataset.width} images "
            f"of {dataset.name}. Use a smaller scale, or another image size."
        )
    if is_training:
        cluster.check_divides(config.batch, len(devices.for_replicas(num_replicas)))
