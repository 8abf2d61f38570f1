"""Keeps TPUEstimator's infeed and outfeed threads from hiding the error that ended a run.

That error closes the session under the threads, so they fail too. TPUEstimator raises whichever error is
recorded first, which may be their "Attempted to use a closed Session".
"""

import functools
from typing import Any

import tensorflow as tf
from tensorflow_estimator.python.estimator.tpu.error_handling import ErrorRendezvous

from estimators.compat import patches

_WHY = (
    "A TPU's infeed or outfeed thread could report its closed session in place of the error that closed it."
)


def repair() -> None:
    original = ErrorRendezvous.record_error

    @functools.wraps(original)
    def record_error(rendezvous: Any, source: str, exc_info: Any, session: Any = None) -> None:
        is_closed = getattr(session, "_closed", False)
        if not (is_closed and isinstance(exc_info[1], (RuntimeError, tf.errors.CancelledError))):
            original(rendezvous, source, exc_info, session)

    patches.replace(ErrorRendezvous, "record_error", record_error, group="required", reason=_WHY)
