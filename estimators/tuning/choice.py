"""Which tuning this process has asked for."""

import dataclasses


@dataclasses.dataclass
class Choice:
    enabled: bool = False
    xla: bool = False
    tiled_convolutions: bool = False
    is_own_program: bool = False  # Its static shapes are true, and nobody feeds a tensor inside its network.
    needs_channels_first: bool = False  # Even if the tuning is off.


chosen = Choice()
