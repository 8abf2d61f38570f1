"""Warm start for L2TL, where one head's name means different things in different checkpoints."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow.compat.v1 as tf

from estimators import UsageError, checkpoints
from estimators.checkpoints import moving_averages, saved_settings, variables
from estimators.checkpoints.warm_start import WarmStart
from estimators.console import log
from input_pipelines.l2tl.datasets import DataSet
from model_fns.nets import resnet
from model_fns.resnet_l2tl import controller
from params.l2tl import FINETUNE_HEAD, TORCHVISION, SharedParams

_SETTING = "warm_start_ckpt_path"
_HEADS = "target_CLS/"
_PLAIN_RESNET_HEAD = "dense"
_PARTS = ("kernel", "bias")


class _Classes(NamedTuple):
    """What a head's outputs stand for."""

    names: Sequence[str] = ()  # Empty if unknown.
    first_label: int | None = None

    def may_be(self, other: "_Classes") -> bool:
        if self.names and other.names:
            return tuple(self.names) == tuple(other.names)
        # Shards without names count from 0 as a target and from 1 as a source, which shifts every class.
        return None in (self.first_label, other.first_label) or self.first_label == other.first_label


class _Head(NamedTuple):
    scope: str
    classes: _Classes
    candidates: Sequence[str]  # The scopes in a checkpoint that may hold it, best first.


@dataclasses.dataclass(frozen=True)
class _WarmStartWithHeads(WarmStart):
    """Loads the trunk by name, and each head from one that fits and is not known to be for other classes."""

    heads: Sequence[_Head] = ()
    stored_classes: Mapping[str, _Classes] = dataclasses.field(default_factory=dict)

    def scaffold(self, base: tf.train.Scaffold | None = None) -> tf.train.Scaffold:
        with_trunk = super().scaffold(base)
        sources = self._head_sources()

        def init_fn(scaffold: tf.train.Scaffold, session: tf.Session) -> None:
            with_trunk.init_fn(session)
            variables.load(session, self.checkpoint, sources)

        return tf.train.Scaffold(init_fn=init_fn, copy_from_scaffold=with_trunk)

    def _head_sources(self) -> dict[str, str]:
        stored, wanted = variables.stored_shapes(self.checkpoint), variables.shapes_of(tf.global_variables())
        sources: dict[str, str] = {}

        def fits(head: _Head, scope: str) -> bool:
            return (
                f"{scope}/kernel" not in sources.values()
                and all(stored.get(f"{scope}/{part}") == wanted[f"{head.scope}/{part}"] for part in _PARTS)
                and head.classes.may_be(self.stored_classes.get(scope, _Classes()))
            )

        for head in self.heads:
            if found := next((scope for scope in head.candidates if fits(head, scope)), None):
                log.info("The head %s is loaded from %s.", head.scope, found)
                for suffix in ("", moving_averages.SUFFIX):
                    sources.update({f"{head.scope}/{part}{suffix}": f"{found}/{part}" for part in _PARTS})
            else:
                log.info("The head %s is newly initialized.", head.scope)
        return sources


def resnet_of(checkpoint_path: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the ResNet's settings that a checkpoint fixes, and refuses flags that contradict them."""
    found: dict[str, Any] = {"resnet_style": "tpu"}
    if resnet.TORCHVISION_DEPTH in variables.stored_shapes(checkpoint_path):
        depth = int(tf.train.load_variable(checkpoint_path, resnet.TORCHVISION_DEPTH))
        found = {"resnet_style": TORCHVISION, "resnet_depth": depth}
    for name, value in found.items():
        if given.get(name, value) != value:
            raise UsageError(f"{name} is {given[name]}, but {checkpoint_path} needs {value}. Leave it out.")
    return found


def plan(settings: SharedParams, source_data: DataSet | None, target_data: DataSet) -> WarmStart | None:
    """Returns the warm start that the flags ask for. Only joint training has `source_data`."""
    if not settings.warm_start_ckpt_path:
        return None
    path = checkpoints.resolve(settings.warm_start_ckpt_path, _SETTING).path
    source_head, target_head = _HEADS + settings.variant.source_head, _HEADS + settings.variant.target_head
    finetune_head = _HEADS + FINETUNE_HEAD

    saved = saved_settings.load_settings(os.path.dirname(path) or ".")
    stored_source, stored_target = (
        _Classes(saved.get(f"{role}_class_names", ()), saved.get(f"{role}_first_label"))
        for role in ("source", "target")
    )
    stored_classes = {finetune_head: stored_target}
    source_candidates = [source_head, _PLAIN_RESNET_HEAD]
    if controller.CLASS_LOGITS in variables.stored_shapes(path):  # Joint training wrote it.
        stored_classes.update({source_head: stored_source, target_head: stored_target})
    else:
        source_candidates.append(finetune_head)  # Pre-training is fine-tuning on the source.

    target = _Classes(target_data.class_names, target_data.first_label)
    if source_data:
        source = _Classes(source_data.class_names, source_data.first_label)
        heads = [_Head(target_head, target, [target_head]), _Head(source_head, source, source_candidates)]
    else:  # The small version always fine-tunes with a new head.
        heads = [_Head(finetune_head, target, [] if settings.is_small else [finetune_head])]
    return _WarmStartWithHeads(
        path,
        exclude=(f"^{_HEADS}", f"^{controller.SCOPE}/"),
        setting=_SETTING,
        heads=heads,
        stored_classes=stored_classes,
    )
