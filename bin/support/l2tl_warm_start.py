"""Warm start for L2TL, where one head's name means different things in different checkpoints."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from bin.support.l2tl_settings import Resolved
from estimators import checkpoints, moving_averages, saved_settings, variables
from estimators.console import log
from estimators.warm_start import WarmStart
from model_fns.resnet_l2tl import controller
from params.l2tl import FINETUNE_HEAD

_SETTING = "warm_start_ckpt_path"
_HEADS = "target_CLS/"
_PLAIN_RESNET_HEAD = "dense"
_PARTS = ("kernel", "bias")


class _Head(NamedTuple):
    scope: str
    class_names: Sequence[str]  # Empty if unknown.
    candidates: Sequence[str]  # The scopes in a checkpoint that may hold it, best first.


@dataclasses.dataclass(frozen=True)
class _WarmStartWithHeads(WarmStart):
    """Loads the trunk by name, and each head from one that fits and is not known to be for other classes."""

    heads: Sequence[_Head] = ()
    stored_class_names: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)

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
            names = self.stored_class_names.get(scope)
            return (
                f"{scope}/kernel" not in sources.values()
                and all(stored.get(f"{scope}/{part}") == wanted[f"{head.scope}/{part}"] for part in _PARTS)
                and (not names or not head.class_names or tuple(names) == tuple(head.class_names))
            )

        for head in self.heads:
            if found := next((scope for scope in head.candidates if fits(head, scope)), None):
                log.info("The head %s is loaded from %s.", head.scope, found)
                for suffix in ("", moving_averages.SUFFIX):
                    sources.update({f"{head.scope}/{part}{suffix}": f"{found}/{part}" for part in _PARTS})
            else:
                log.info("The head %s is newly initialized.", head.scope)
        return sources


def plan(resolved: Resolved) -> WarmStart | None:
    settings = resolved.settings
    if not settings.warm_start_ckpt_path:
        return None
    path = checkpoints.resolve(settings.warm_start_ckpt_path, _SETTING).path
    source_head, target_head = _HEADS + settings.variant.source_head, _HEADS + settings.variant.target_head
    finetune_head = _HEADS + FINETUNE_HEAD

    saved = saved_settings.load_settings(os.path.dirname(path) or ".")
    stored_class_names = {finetune_head: saved.get("target_class_names", ())}
    source_candidates = [source_head, _PLAIN_RESNET_HEAD]
    if controller.CLASS_LOGITS in variables.stored_shapes(path):  # Joint training wrote it.
        stored_class_names[source_head] = saved.get("source_class_names", ())
        stored_class_names[target_head] = saved.get("target_class_names", ())
    else:
        source_candidates.append(finetune_head)  # Pre-training is fine-tuning on the source.

    if resolved.source:
        heads = [
            _Head(target_head, resolved.target.class_names, [target_head]),
            _Head(source_head, resolved.source.class_names, source_candidates),
        ]
    else:  # The small version always fine-tunes with a new head.
        heads = [
            _Head(finetune_head, resolved.target.class_names, [] if settings.is_small else [finetune_head])
        ]
    return _WarmStartWithHeads(
        path,
        exclude=(f"^{_HEADS}", f"^{controller.SCOPE}/"),
        setting=_SETTING,
        heads=heads,
        stored_class_names=stored_class_names,
    )
