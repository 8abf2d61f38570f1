"""Which tuning this process has asked for."""

import dataclasses


@dataclasses.dataclass
class Choice:
    enabled: bool = False
    xla: bool = False
    tiled_convolutions: bool = False
    saves_memory: bool = False  # Its rewrites assume that nobody feeds a tensor inside the network.
    needs_channels_first: bool = False  # Even if the tuning is off.


chosen = Choice()
