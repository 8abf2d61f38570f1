"""The versions that a bug report needs. Finding them loads no TensorFlow."""

import platform

from estimators.distributed.accelerators import installed_version

_PACKAGES = (
    "tf1-estimators",
    "tensorflow",
    "tensorflow-cpu",
    "tensorflow-tpu",
    "tf-keras",
    "tensorflow-estimator",
    "tf-slim",
    "numpy",
    "protobuf",
    "cloud-tpu-client",
)


def describe() -> list[str]:
    """Returns a line for the platform, and one for each relevant package that is installed."""
    versions = {"Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}"}
    versions |= {name: str(version) for name in _PACKAGES if (version := installed_version(name))}
    return [f"{name:<22}{version}" for name, version in versions.items()]
