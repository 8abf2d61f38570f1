"""What an installation lacks for a GPU or a TPU, and the commands that add it. It needs no TensorFlow."""

import glob
import importlib.metadata
import os
import shutil

from packaging.version import Version

_TPU_WHEELS = [
    Version(text) for text in ("2.16.1", "2.16.2", "2.17.0", "2.17.1", "2.18.0", "2.19.1", "2.20.0")
]
_GOOGLE_PCI_VENDOR = "0x1ae0"
_PROCESSING_ACCELERATOR_CLASSES = ("0x12", "0xff")  # Not the vendor's network and disk controllers.


def installed_version(package: str) -> Version | None:
    try:
        return Version(importlib.metadata.version(package))
    except importlib.metadata.PackageNotFoundError:
        return None


def has_nvidia_driver() -> bool:
    return os.path.exists("/proc/driver/nvidia/version") or shutil.which("nvidia-smi") is not None


def has_tpu_chips() -> bool:
    """Whether this is a TPU VM, as its PCI devices show. It asks no metadata service."""
    for device in glob.glob("/sys/bus/pci/devices/*"):
        with open(f"{device}/vendor") as vendor, open(f"{device}/class") as kind:
            if vendor.read().strip() == _GOOGLE_PCI_VENDOR and kind.read().startswith(
                _PROCESSING_ACCELERATOR_CLASSES
            ):
                return True
    return False


def cuda_advice() -> str:
    """Says what to do when the machine has an NVIDIA driver and TensorFlow sees no GPU."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides every GPU. Unset it to use them."
    if os.name == "nt":
        return "TensorFlow supports GPUs on Windows only inside WSL2."
    version = installed_version("tensorflow")
    pin = f"=={version}" if version else ""
    return f'If the CUDA libraries are missing, install them: pip install "tensorflow[and-cuda]{pin}"'


def tpu_advice() -> str:
    """Says how to get the TPU kernels, which the wheel `tensorflow` lacks and overwrites."""
    version = installed_version("tensorflow")
    has_tpu_wheel = version in _TPU_WHEELS
    wanted = version if version and has_tpu_wheel else _TPU_WHEELS[-1]
    commands = [
        f'pip install "tensorflow=={wanted}" "tf-keras=={wanted.major}.{wanted.minor}.*"',
        f'pip install "tensorflow-tpu=={wanted}"',
        f'pip install --force-reinstall --no-deps "tensorflow-tpu=={wanted}"',
    ]
    return (
        "On a TPU VM, the TPU kernels come from the wheel tensorflow-tpu, which must be installed last, "
        "since the wheel tensorflow overwrites it:\n  " + "\n  ".join(commands[has_tpu_wheel:])
    )
