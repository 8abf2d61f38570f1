"""SIGTERM and Ctrl-C: at once when nothing would be lost, otherwise after the step is saved."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

from estimators.errors import Interrupted

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class StopSignals:
    """A context manager in which a signal raises `Interrupted`, or is only noted while `deferred`."""

    def __init__(self) -> None:
        self.deferred = False
        self.received: int | None = None
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> "StopSignals":
        if threading.current_thread() is threading.main_thread():  # No other thread may set handlers.
            self._previous = {number: signal.signal(number, self._handle) for number in _SIGNALS}
        return self

    def __exit__(self, *exc_info: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def raise_if_received(self) -> None:
        if self.received is not None:
            raise Interrupted(self.received)

    @contextlib.contextmanager
    def immediate(self) -> Iterator[None]:
        """For long work between steps, when the last step is already saved."""
        was_deferred, self.deferred = self.deferred, False
        try:
            self.raise_if_received()
            yield
        finally:
            self.deferred = was_deferred

    def _handle(self, number: int, frame: FrameType | None) -> None:
        # A second Ctrl-C means "now". Schedulers repeat SIGTERM, and that must not cut the save short.
        insisted = number == self.received == signal.SIGINT
        self.received = number
        if insisted or not self.deferred:
            raise Interrupted(number)
