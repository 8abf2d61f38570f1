"""What the user has chosen for a run."""

import dataclasses
from collections.abc import Mapping


@dataclasses.dataclass(frozen=True)
class Options:
    """The runner's options.

    Attributes:
        num_replicas: Train every Estimator of the program in this many replicas.
        tf1_packages: Installed top-level packages that get TF1, whatever their metadata says.
        tf2_packages: Top-level packages that keep TF2. This wins over `tf1_packages`.
        current_keras: Leave `keras` and `tf.keras` as the installed Keras 2 has them.
        stand_ins: More entries for `table.IF_MISSING`, whose modules are outside `estimators`.
    """

    num_replicas: int | None = None
    tf1_packages: frozenset[str] = frozenset()
    tf2_packages: frozenset[str] = frozenset()
    current_keras: bool = False
    stand_ins: Mapping[str, str] = dataclasses.field(default_factory=dict)
