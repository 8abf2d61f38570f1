"""Keeps a second trainer out of a model directory, without file locks, which buckets lack.

A trainer writes a claim file and then looks for others, so of two that start together at least one sees
the other. A claim from this machine is live while its process is; one from elsewhere, while it is renewed.
"""

import contextlib
import json
import os
import re
import socket
import threading
import time
import uuid
from typing import Any

import psutil
import tensorflow as tf

from estimators import files
from estimators.console import log
from estimators.errors import Error, UsageError

_RENEW_SECS = 5.0
_ABANDONED_SECS = 45.0
_CLAIM_NAME = re.compile(r"trainer-[0-9a-f]{32}\.json")


class TrainerClaim:
    """A context manager that holds the right to write checkpoints to an existing directory."""

    def __init__(self, model_dir: str) -> None:
        self._model_dir = model_dir
        self._path = os.path.join(model_dir, f"trainer-{uuid.uuid4().hex}.json")
        self._holder = {
            "host": socket.gethostname(),
            "pid_namespace": _pid_namespace(),
            "pid": os.getpid(),
            "started": psutil.Process().create_time(),
            "model_dir": os.path.realpath(model_dir) if files.is_local(model_dir) else model_dir.rstrip("/"),
        }
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, name="trainer-claim", daemon=True)

    def __enter__(self) -> "TrainerClaim":
        self._write()
        self._renewer.start()
        try:
            for name in files.names_in(self._model_dir):
                path = os.path.join(self._model_dir, name)
                if _CLAIM_NAME.fullmatch(name) and path != self._path:
                    self._displace(path)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._released.set()
        self._renewer.join()
        files.remove(self._path)

    def confirm(self) -> None:
        """Raises if another trainer took this one for dead, as after a long suspension."""
        if not files.gfile.exists(self._path):
            raise Error(
                f"{self._path} is gone: another trainer has taken over, or the directory was moved. "
                "Stopping without saving."
            )

    def _write(self) -> None:
        files.write_json(self._path, {**self._holder, "renewed": time.time()})

    def _keep_renewing(self) -> None:
        while not self._released.wait(_RENEW_SECS):
            with contextlib.suppress(Error, tf.errors.OpError):  # The next save reports what is wrong.
                self.confirm()
                self._write()

    def _displace(self, path: str) -> None:
        other = _read(path)
        who = f"process {other.get('pid')} on {other.get('host')}"
        if other and self._is_live(path, other):
            raise UsageError(
                f"{self._model_dir} is in use by another trainer ({who}). Stop it, or use another model_dir."
            )
        if files.gfile.exists(path):
            log.warning("The last trainer here (%s) did not exit cleanly.", who)
            files.remove(path)

    def _is_live(self, path: str, other: dict[str, Any]) -> bool:
        if all(other.get(key) == self._holder[key] for key in ("host", "pid_namespace")):
            came_with_a_copy = other.get("model_dir") != self._holder["model_dir"]
            return not came_with_a_copy and _is_running(other["pid"], other["started"])
        # Two machines' clocks may disagree, so watch for a renewal.
        log.info("Waiting up to %.0f s to see if the trainer on %s is alive.", _ABANDONED_SECS, other["host"])
        deadline = time.monotonic() + _ABANDONED_SECS
        while time.monotonic() < deadline:
            time.sleep(_RENEW_SECS / 5)
            if (latest := _read(path)) != other:
                return bool(latest)
        return False


def _read(path: str) -> dict[str, Any]:
    try:
        return json.loads(files.read_bytes(path))
    except (tf.errors.NotFoundError, ValueError):
        return {}


def _pid_namespace() -> str:
    """Tells apart containers that share a host name, but cannot see each other's processes."""
    try:
        return os.readlink("/proc/self/ns/pid")
    except OSError:
        return ""


def _is_running(pid: int, started: float) -> bool:
    try:
        process = psutil.Process(pid)
        return abs(process.create_time() - started) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
