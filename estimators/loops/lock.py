"""Keeps a second trainer out of a model directory, without the file locks that buckets lack.

A trainer writes a lock file and then looks for others, so of two that start together at least one sees
the other. A lock from this machine is live while its process is; one from elsewhere, while it is renewed.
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
_LOCK_NAME = r"trainer-[0-9a-f]{32}\.json"


class TrainerLock:
    """A context manager that holds the right to write checkpoints to an existing directory."""

    def __init__(self, model_dir: str) -> None:
        self._model_dir = model_dir
        self._path = files.gfile.join(model_dir, f"trainer-{uuid.uuid4().hex}.json")
        self._holder = {
            "host": socket.gethostname(),
            "pid_namespace": _pid_namespace(),
            "pid": os.getpid(),
            "started": psutil.Process().create_time(),
            "model_dir": os.path.realpath(model_dir) if files.is_local(model_dir) else model_dir.rstrip("/"),
        }
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, name="trainer-lock", daemon=True)

    def __enter__(self) -> "TrainerLock":
        self._write()
        self._renewer.start()
        try:
            for name in files.names_in(self._model_dir):
                path = files.gfile.join(self._model_dir, name)
                if re.fullmatch(_LOCK_NAME, name) and path != self._path:
                    self._displace(path)
            for name in files.names_in(self._model_dir):
                path = files.gfile.join(self._model_dir, name)
                if re.fullmatch(_LOCK_NAME + files.DRAFT_SUFFIX, name) and not path.startswith(self._path):
                    files.remove(path)  # Its trainer was killed as it renewed the lock.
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
        # A bucket's reader caches a file's size for some seconds, so the size must never change.
        files.write_json(self._path, {**self._holder, "renewed": f"{time.time():018.6f}"})

    def _keep_renewing(self) -> None:
        while not self._released.wait(_RENEW_SECS):
            with contextlib.suppress(Error, tf.errors.OpError):  # The next save reports what is wrong.
                self.confirm()
                self._write()

    def _displace(self, path: str) -> None:
        other = _read(path)
        if other is None:
            return
        who = f"process {other['pid']} on {other['host']}" if "host" in other else "its lock cannot be read"
        if self._is_live(path, other):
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
        log.info("Waiting up to %.0f s to see if the trainer of %s is alive.", _ABANDONED_SECS, path)
        deadline = time.monotonic() + _ABANDONED_SECS
        while time.monotonic() < deadline:
            time.sleep(_RENEW_SECS / 5)
            latest = _read(path)
            if latest is None:
                return False
            if latest and other and latest != other:
                return True
            other = other or latest
        return False


def _read(path: str) -> dict[str, Any] | None:
    """Returns a lock's content: None if it is gone, and an empty dict if it cannot be read just now."""
    try:
        return dict(json.loads(files.read_bytes(path)))
    except tf.errors.NotFoundError:
        return None
    except (tf.errors.InternalError, ValueError, TypeError):  # A bucket's stale size, or a damaged file.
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
