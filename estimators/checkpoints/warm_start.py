"""Starting a new run from another run's weights."""

import dataclasses
import re
from collections.abc import Callable, Collection, Sequence

import tensorflow.compat.v1 as tf

from estimators.checkpoints import frozen_graphs, moving_averages, variables
from estimators.console import log
from estimators.errors import UsageError, first_few


@dataclasses.dataclass(frozen=True)
class WarmStart:
    """Loads every model variable whose exact name and shape a checkpoint has.

    Batch-norm statistics are loaded. Optimizer slots and counters, the global step among them, are not.

    Attributes:
        checkpoint: A checkpoint's prefix, one of its files, a directory, or a frozen graph (.pb).
        exclude: Regular expressions. A variable whose name contains a match keeps its initial value.
        strip_prefixes: What the model's names start with and the checkpoint's lack, such as `Backbone/`.
        setting: What messages call `checkpoint`.
        rename: From a variable's name, without those prefixes, to its name in the checkpoint.
    """

    checkpoint: str
    exclude: Sequence[str] = ()
    _: dataclasses.KW_ONLY
    strip_prefixes: Sequence[str] = ()
    setting: str = "warm_start_from"
    rename: Callable[[str], str] | None = None

    def scaffold(self, base: tf.train.Scaffold | None = None) -> tf.train.Scaffold:
        """Returns `base` with an `init_fn` that loads the weights. Call it once the graph is built."""
        path = frozen_graphs.resolve(self.checkpoint, self.setting).path
        sources = self._match(path)
        earlier_init = base.init_fn if base else None

        def init_fn(scaffold: tf.train.Scaffold, session: tf.Session) -> None:
            if earlier_init:
                earlier_init(session)
            variables.load(session, path, sources)

        return tf.train.Scaffold(init_fn=init_fn, copy_from_scaffold=base)

    def _match(self, path: str) -> dict[str, str]:
        """Returns graph name -> checkpoint name, and reports what is left out."""
        in_checkpoint = variables.stored_shapes(path)
        wanted = {
            name: shape
            for name, shape in _model_shapes().items()
            if not any(re.search(pattern, name) for pattern in self.exclude)
        }
        sources = {name: self._stored_name(name) for name in wanted}
        stored = {name: in_checkpoint[source] for name, source in sources.items() if source in in_checkpoint}
        loaded = [name for name, shape in wanted.items() if stored.get(name) == shape]
        missing = [name for name in wanted if name not in stored]
        reshaped = [
            f"{name} {stored[name]} -> {shape}"
            for name, shape in wanted.items()
            if stored.get(name, shape) != shape
        ]
        if not loaded:
            raise UsageError(
                f"{self.setting} is {path}, but none of its variables fits this model by name and shape. It "
                f"has {first_few(sorted(in_checkpoint), 3)}; the model has {first_few(sorted(wanted), 3)}. "
                "Give a checkpoint of the same network."
            )
        log.info(
            "Warm start from %s: %d loaded, %d missing, %d reshaped.",
            path,
            len(loaded),
            len(missing),
            len(reshaped),
        )
        for label, names in (("Missing", missing), ("Reshaped", reshaped)):
            if names:
                log.info("%s, so newly initialized: %s", label, first_few(names))
        # An average starts at its variable's value, or the first evaluations would see random weights.
        return {name + suffix: sources[name] for name in loaded for suffix in ("", moving_averages.SUFFIX)}

    def _stored_name(self, name: str) -> str:
        name = name.removeprefix(next(filter(name.startswith, self.strip_prefixes), ""))
        return self.rename(name) if self.rename else name


def _model_shapes() -> dict[str, list[int]]:
    """Returns the model's variables, with frozen layers and batch-norm statistics but no optimizer state."""
    everything = variables.shapes_of(tf.global_variables())
    trainable = variables.shapes_of(tf.trainable_variables())
    return {
        name: shape
        for name, shape in everything.items()
        # Step counters and Adam's powers of beta are scalars.
        if name in trainable or (shape and not _is_slot(name, everything))
    }


def _is_slot(name: str, all_names: Collection[str]) -> bool:
    """Whether this is an optimizer's slot, which is named `[<scope>/]<its variable>/<kind>`."""
    owner = name.split("/")[:-1]
    return any("/".join(owner[start:]) in all_names for start in range(len(owner)))
