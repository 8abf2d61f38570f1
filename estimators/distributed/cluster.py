"""This process's place in the cluster that `TF_CONFIG` describes. It needs no TensorFlow."""

import contextlib
import dataclasses
import json
import os
import re
from typing import Any, NoReturn

from estimators.errors import UsageError

CHIEF, WORKER, SERVER, EVALUATOR = "chief", "worker", "ps", "evaluator"
_MASTER = "master"

_EXAMPLE = '{"cluster": {"chief": ["a:2222"], "worker": ["b:2222"]}, "task": {"type": "worker", "index": 0}}'


@dataclasses.dataclass(frozen=True)
class Member:
    job: str
    workers: int  # The chief is one of them.
    index: int  # Among the workers, where the chief is 0; or within another job.
    servers: int
    has_evaluator: bool

    @property
    def trains(self) -> bool:
        return self.job in (CHIEF, WORKER)

    @property
    def has_servers(self) -> bool:
        return self.servers > 0


def member() -> Member | None:
    """Returns this task's place in the cluster; None outside one, and for a task that is alone in it."""
    config = _standard_config()
    jobs = config.get("cluster")
    if not jobs:
        return None
    job, index = config["task"]["type"], config["task"]["index"]
    workers, servers = 1 + len(jobs.get(WORKER, ())), len(jobs.get(SERVER, ()))
    found = Member(job, workers, index + (job == WORKER), servers, has_evaluator=bool(jobs.get(EVALUATOR)))
    return None if found == Member(CHIEF, 1, 0, 0, has_evaluator=False) else found


def standardize_tf_config() -> None:
    """Rewrites `TF_CONFIG` so that it has a chief, as RunConfig and tf.distribute require.

    A platform sets the variable, not the user. AI Platform may call the chief `master`, and Kubeflow may
    have only workers, of which the first then leads. A bad value is left for `member` to refuse.
    """
    with contextlib.suppress(UsageError):
        config = _standard_config()
        if config.get("cluster"):
            os.environ["TF_CONFIG"] = json.dumps(config)


def _standard_config() -> dict[str, Any]:
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        jobs, task = dict(config.get("cluster") or {}), dict(config.get("task") or {})
    except (ValueError, TypeError, AttributeError) as error:
        _refuse(f"it is not a JSON object ({error})")
    if not jobs:
        return {}
    for job, addresses in jobs.items():
        if job not in (CHIEF, _MASTER, WORKER, SERVER, EVALUATOR):
            _refuse(f"it has the job {job!r}, and the jobs are chief (or master), worker, ps and evaluator")
        if not isinstance(addresses, list) or not all(re.fullmatch(r"\S+:\d+", str(a)) for a in addresses):
            _refuse(f"the job {job} is not a list of host:port")
    job, index = str(task.get("type")), task.get("index")
    size = 1 if job == EVALUATOR else len(jobs.get(job, ()))
    if not isinstance(index, int) or not 0 <= index < size:
        _refuse(f"its task is {task}, which the cluster does not have")

    chiefs, workers = jobs.pop(CHIEF, []) + jobs.pop(_MASTER, []), jobs.pop(WORKER, [])
    if not chiefs:
        chiefs, workers = workers[:1], workers[1:]
        if job == WORKER:
            job, index = (WORKER, index - 1) if index else (CHIEF, 0)
    if len(chiefs) != 1:
        _refuse("it needs one chief or master, or else at least one worker")
    jobs = {name: tasks for name, tasks in {CHIEF: chiefs, WORKER: workers, **jobs}.items() if tasks}
    return {
        **config,
        "cluster": jobs,
        "task": {**task, "type": CHIEF if job == _MASTER else job, "index": index},
    }


def share_of_data() -> tuple[int, int]:
    """Returns how many workers read the training data, and which of them this is."""
    found = member()
    return (found.workers, found.index) if found and found.trains else (1, 0)


def share_of_batch(batch_size: int) -> int:
    """Returns this worker's batch size. Workers split a batch, unless there are parameter servers."""
    found = member()
    workers = found.workers if found and not found.has_servers else 1
    check_divides(batch_size, workers)
    return batch_size // workers


def check_divides(
    batch_size: int, shards: int, batch_setting: str = "The batch size", shards_setting: str = ""
) -> None:
    """Refuses a batch that the shards cannot split evenly. The settings' names are for the message."""
    if batch_size % shards:
        unit = shards_setting.removeprefix("num_") or "shards"
        raise UsageError(
            f"{batch_setting} is {batch_size}, which {shards} {unit} cannot split evenly. "
            f"Use a multiple of {shards_setting or shards}."
        )


def _refuse(problem: str) -> NoReturn:
    raise UsageError(f"TF_CONFIG is set, but {problem}. It looks like {_EXAMPLE}.")
