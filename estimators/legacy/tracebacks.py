"""Printing the error that ends a program: the program's own frames, then our advice."""

import os
import sys
from types import TracebackType

from estimators.compat import patches
from estimators.console import log
from estimators.legacy import advice, launch, runner

_WHY = "A traceback shows the program's frames and not the runner's, followed by advice on known errors."
_LEGACY_FOLDER = os.path.dirname(__file__) + os.sep


def apply() -> None:
    patches.replace(sys, "excepthook", _print_error, group="runner", reason=_WHY)


def _print_error(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    frames = _frames(traceback)
    launched = [i for i, entry in enumerate(frames) if entry.tb_frame.f_code.co_filename == launch.__file__]
    error.__traceback__ = _without_ours(frames[launched[0] :] if launched else frames)
    errors = [error]
    while (cause := errors[-1].__cause__ or errors[-1].__context__) and id(cause) not in map(id, errors):
        cause.__traceback__ = _without_ours(_frames(cause.__traceback__))
        errors.append(cause)
    sys.__excepthook__(kind, error, error.__traceback__)
    if isinstance(error, Exception):
        for line in advice.about(errors, runner.refused_imports()):
            log.info("tf1-run: %s", line)


def _frames(traceback: TracebackType | None) -> list[TracebackType]:
    frames = []
    while traceback is not None:
        frames.append(traceback)
        traceback = traceback.tb_next
    return frames


def _without_ours(frames: list[TracebackType]) -> TracebackType | None:
    traceback = None
    for entry in reversed(frames):
        if not entry.tb_frame.f_code.co_filename.startswith(_LEGACY_FOLDER):
            traceback = TracebackType(traceback, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return traceback
