"""Checks this installation: trains a few steps on each device, and compares the result with the CPU's.

tf1-estimators doctor
tf1-estimators doctor --tpu_name=local

It exits 1 if it finds a problem. It uses the network only to reach a TPU that is named.
"""

from collections.abc import Sequence

import estimators
from bin.common import flags
from params.doctor import DoctorParams


def main(argv: Sequence[str] | None = None) -> None:
    settings = DoctorParams(**flags.parse(DoctorParams, argv, __doc__))
    device = estimators.choose_device(None, settings.tpu_name, settings.tpu_zone, settings.gcp_project)
    if device.tpu_name not in (None, "local") and "://" not in (settings.scratch_dir or ""):
        raise estimators.UsageError(
            f"The TPU {device.tpu_name} cannot see this machine's disk. "
            "Pass --scratch_dir=gs://<bucket>/<folder>."
        )

    from bin.programs.doctor import installation

    print(*installation.describe(), sep="\n", flush=True)  # First, in case TensorFlow cannot be loaded.
    estimators.tune()
    estimators.install()

    from bin.programs.doctor import report

    report.check_devices(device, settings)


if __name__ == "__main__":
    estimators.run_command(main)
