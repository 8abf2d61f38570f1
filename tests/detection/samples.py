"""The original's sample configs, which stay outside the project."""

import os

import pytest

from tests.support import processes

FOLDER = processes.ROOT.parent / "shared" / "detection_configs"


def folder():
    if not FOLDER.is_dir():
        stop = pytest.fail if os.environ.get("REQUIRE_DETECTION_CONFIGS") == "1" else pytest.skip
        stop(f"The sample configs are not in {FOLDER}.")
    return FOLDER
