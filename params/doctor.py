"""The flags of the command that checks an installation and its devices."""

import dataclasses

from params.common import DeviceParams
from params.fields import like, setting


@dataclasses.dataclass(frozen=True)
class DoctorParams:
    tpu_name: str | None = like(DeviceParams, "tpu_name")
    tpu_zone: str | None = like(DeviceParams, "tpu_zone")
    gcp_project: str | None = like(DeviceParams, "gcp_project")
    scratch_dir: str | None = setting(
        None,
        "Where the trials keep their checkpoints until they end. A remote TPU needs a gs:// path. "
        "By default, the system's temporary directory.",
        is_path=True,
    )
    timeout: float = setting(300, "Seconds after which a trial counts as hanging.", above=0)
