"""Training a model that grows in stages, or one that does not, in a session that it feeds itself.

`__all__` is the whole public surface. Importing this package calls `estimators.install`.
"""

import estimators

estimators.install()

from estimators.progressive.data import DataSet, as_iterator  # noqa: E402
from estimators.progressive.eval_sessions import EvalSession, EvalSessionPro  # noqa: E402
from estimators.progressive.finders import (  # noqa: E402
    find_latest_checkpoint,
    get_latest_global_step,
    get_latest_global_step_in_subdir,
)
from estimators.progressive.model import AttrDict, Model, ModelPro  # noqa: E402
from estimators.progressive.options import TrainOptions  # noqa: E402
from estimators.progressive.report import HookReport  # noqa: E402
from estimators.progressive.schedule import TrainPhase, TrainSchedule  # noqa: E402

__all__ = [
    "AttrDict",
    "DataSet",
    "EvalSession",
    "EvalSessionPro",
    "HookReport",
    "Model",
    "ModelPro",
    "TrainOptions",
    "TrainPhase",
    "TrainSchedule",
    "as_iterator",
    "find_latest_checkpoint",
    "get_latest_global_step",
    "get_latest_global_step_in_subdir",
]
