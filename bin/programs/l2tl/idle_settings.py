"""L2TL's settings that would have no effect: the other network's are refused, the rest get a warning."""

from collections.abc import Mapping
from typing import Any

from estimators import UsageError
from estimators.console import log
from params import l2tl_unread
from params.fields import fields_of
from params.l2tl import LEARNT_SCALE, JointParams, SharedParams

_LOSS_TYPES_WITH_DECAY = (0, 2, 3)


def refuse_other_networks(given: Mapping[str, Any], settings: SharedParams) -> None:
    fields = fields_of(type(settings))
    if wrong := [name for name in given if fields[name].rules.variant not in (None, settings.model_type)]:
        raise UsageError(
            f"{' and '.join(wrong)} would do nothing with model_type={settings.model_type}. "
            f"Leave that out, or use --model_type={fields[wrong[0]].rules.variant}."
        )


def warn_of_unread(given: Mapping[str, Any], settings: SharedParams) -> None:
    unread = [name for name in given if fields_of(type(settings))[name].rules.help == l2tl_unread.HELP]
    if settings.is_small and "base_learning_rate_scale" in given:
        unread.append("base_learning_rate_scale")
    if unread:
        log.warning("These settings have no effect, as in the original: %s.", ", ".join(unread))


def warn_in_joint_training(given: Mapping[str, Any], settings: JointParams) -> None:
    """Warns of settings that the loss type ignores, and of steps that the schedule does not cover.

    They are not refused, since the original takes them, and its sweeps vary loss_type alone.
    """
    if not settings.is_small and settings.decay_steps < settings.train_steps:
        log.warning(
            "decay_steps is %d and train_steps %d, so the rest of the run has a learning rate of only 1e-6.",
            settings.decay_steps,
            settings.train_steps,
        )
    idle = [] if settings.loss_type in _LOSS_TYPES_WITH_DECAY else ["cosine_alpha"]
    if idle and settings.is_small:
        idle.append("decay_steps")
    if settings.loss_type != LEARNT_SCALE:
        idle += ["loss_weight_scale", "use_smooth_update"]
    elif settings.use_smooth_update and "loss_weight_scale" in given:
        log.warning("loss_weight_scale has no effect with use_smooth_update=1.")
    if names := [name for name in idle if name in given]:
        log.warning(
            "These settings have no effect with loss_type=%d: %s.", settings.loss_type, ", ".join(names)
        )
