"""Clusters of real processes on loopback."""

import contextlib
import json
import pathlib
import signal
import subprocess
import uuid

import pytest
import tensorflow.compat.v1 as tf

import estimators
from estimators import UsageError
from estimators.distributed import cluster
from estimators.loops import eval_results
from input_pipelines.tfrecord import records, shards
from params.common import ReaderParams
from tests.support import processes, tiny_program
from tests.support.model_dirs import checkpoint_steps, eval_lines

START = "import estimators; estimators.run_command(lambda: __import__('runpy').run_module(%r)['main']())"
PROGRAM = ("-c", START % "tests.replicas.cluster_program")


def write_numbers(directory, files):
    directory.mkdir()
    for index in range(files):
        with tf.io.TFRecordWriter(str(directory / f"train-{index}")) as writer:
            for number in range(index, 24, files):
                writer.write(str(number).encode())
    return directory


@pytest.fixture
def start(tmp_path, model_dir):
    data_dir = write_numbers(tmp_path / "data", files=2)
    with contextlib.ExitStack() as stack:

        def start_all(jobs, steps, pause, **own_dirs):
            addresses = {job: [f"127.0.0.1:{processes.free_port()}"] for job in jobs}
            return {
                job: stack.enter_context(
                    processes.started(
                        *PROGRAM,
                        data_dir,
                        own_dirs.get(job, model_dir),
                        steps,
                        pause,
                        env={
                            "TF_CONFIG": json.dumps({"cluster": addresses, "task": {"type": job, "index": 0}})
                        },
                        stdout=subprocess.PIPE,
                    )
                )
                for job in jobs
            }

        yield start_all


def finish(members, status=0):
    """Returns job -> (the records that it saw, its log)."""
    outputs = {job: process.communicate(timeout=150) for job, process in members.items()}
    assert {job: process.returncode for job, process in members.items()} == dict.fromkeys(members, status), (
        outputs
    )
    return {job: (set(map(int, seen.split())), log) for job, (seen, log) in outputs.items()}


def assert_each_read_its_own_and_only_the_chief_wrote(outputs, model_dir):
    assert {number % 2 for number in outputs["chief"][0]} == {0}
    assert {number % 2 for number in outputs["worker"][0]} == {1}
    assert pathlib.Path(model_dir, "chief").exists()
    assert not pathlib.Path(model_dir, "worker").exists()
    assert "Saved" not in outputs["worker"][1]


@pytest.mark.slow
def test_synchronous_workers_survive_a_kill_and_a_signal_and_end_by_themselves(start, model_dir):
    jobs = ("chief", "worker")
    members = start(jobs, 10_000, 0.1)
    processes.read_until(members["chief"], "Saved")
    members.pop("worker").kill()
    assert "Lost a member of the cluster" in finish(members, status=1)["chief"][1]
    saved = checkpoint_steps(model_dir)[-1]

    members = start(jobs, 10_000, 0.1)
    assert f"Resuming from {model_dir}/model.ckpt-{saved}\n" in processes.read_until(
        members["chief"], "Saved"
    )
    members["worker"].terminate()
    finish(members, status=128 + signal.SIGTERM)

    apart = finish(start(jobs, 10_000, 0, worker=f"{model_dir}_elsewhere"), status=2)
    assert "found different checkpoints" in apart["worker"][1]

    last = checkpoint_steps(model_dir)[-1] + 12
    assert_each_read_its_own_and_only_the_chief_wrote(finish(start(jobs, last, 0)), model_dir)
    assert checkpoint_steps(model_dir)[-1] == eval_lines(model_dir)[-1]["global_step"] == last
    assert tf.train.load_variable(model_dir, "w") == pytest.approx(3 - 3 * 0.9**last, rel=1e-5)


@pytest.mark.slow
def test_a_parameter_server_job_resumes_after_a_kill_and_ends_by_itself(start, model_dir):
    members = start(("chief", "worker", "ps"), 10_000, 0.1)
    processes.read_until(members["chief"], "Saved")
    members.pop("ps").kill()
    members.pop("worker").kill()
    assert "Lost a member of the cluster" in finish(members, status=1)["chief"][1]

    members = start(("chief", "worker", "ps"), 10_000, 0.1)
    processes.read_until(members["chief"], "Saved")
    for job in ("ps", "worker", "chief"):
        members[job].terminate()
    assert "to resume from step" in finish(members, status=128 + signal.SIGTERM)["chief"][1]
    saved = checkpoint_steps(model_dir)[-1]

    last = saved + 100
    outputs = finish(start(("chief", "worker", "ps", "evaluator"), last, 0.1))
    assert f"Resuming from {model_dir}/model.ckpt-{saved}\n" in outputs["chief"][1]
    assert_each_read_its_own_and_only_the_chief_wrote(outputs, model_dir)
    assert eval_lines(model_dir)[-1]["global_step"] in (last, last + 1)
    assert "Evaluating" not in outputs["chief"][1]


def as_task(monkeypatch, task, **jobs):
    addresses = {job: ["127.0.0.1:1"] * count for job, count in jobs.items()}
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": addresses, "task": task}))


@pytest.mark.parametrize("files", [1, 3, 4])
def test_the_workers_shares_are_apart_and_leave_nothing_out(tmp_path, monkeypatch, files):
    found = shards.find(str(write_numbers(tmp_path / "data", files)), "train")
    seen = []
    for task in (
        {"type": "chief", "index": 0},
        {"type": "worker", "index": 0},
        {"type": "worker", "index": 1},
    ):
        as_task(monkeypatch, task, chief=1, worker=2)
        share = records.examples(
            found, lambda record: ("", record), ReaderParams(), is_training=True, epochs=1
        )
        seen.append([int(record) for record in share.as_numpy_iterator()])
    assert [len(share) for share in seen] == [8, 8, 8]
    assert sorted(number for share in seen for number in share) == list(range(24))


@pytest.mark.parametrize(
    ("job", "index", "jobs", "expected"),
    [
        ("master", 0, {"master": 1, "worker": 2, "ps": 1}, ("chief", 0, 3)),
        ("worker", 1, {"master": 1, "worker": 2}, ("worker", 1, 3)),
        ("worker", 0, {"worker": 3}, ("chief", 0, 3)),
        ("worker", 2, {"worker": 3, "ps": 0}, ("worker", 1, 3)),
        ("ps", 0, {"worker": 1, "ps": 1}, ("ps", 0, 1)),
    ],
)
def test_the_clusters_of_ai_platform_and_kubeflow_get_a_chief(monkeypatch, job, index, jobs, expected):
    as_task(monkeypatch, {"type": job, "index": index}, **jobs)
    member = cluster.member()
    config = estimators.choose_device().run_config()
    assert (config.task_type, config.task_id, config.num_worker_replicas) == expected
    assert cluster.member() == member


@pytest.mark.parametrize("job", ["master", "worker", "chief"])
def test_a_cluster_of_one_task_trains_as_no_cluster(monkeypatch, model_dir, job):
    as_task(monkeypatch, {"type": job, "index": 0}, **{job: 1})
    estimators.choose_device()
    assert tiny_program.train(model_dir, 2) == 2


def test_an_evaluator_that_the_chief_does_not_know_of_keeps_its_own_results_in_a_bucket(monkeypatch):
    model_dir = f"ram://{uuid.uuid4().hex}"
    eval_results.record(model_dir, None, {"global_step": 1}, "the chief's")
    as_task(monkeypatch, {"type": "evaluator", "index": 0}, master=1)
    eval_results.record(model_dir, None, {"global_step": 2}, "its own")
    assert eval_lines(model_dir) == [{"global_step": 1}]
    assert [eval_results.find(model_dir, key)["global_step"] for key in ("the chief's", "its own")] == [1, 2]


@pytest.mark.parametrize(
    ("task", "jobs", "message"),
    [
        ({"type": "worker", "index": 0}, {"worker": 2, "chief": 1, "master": 1}, "one chief or master"),
        ({"type": "worker", "index": 1}, {"chief": 1, "worker": 1}, "which the cluster does not have"),
        ({"type": "chief", "index": 0}, {"chief": 1, "workers": 1}, "the job 'workers'"),
    ],
)
def test_a_bad_tf_config_is_explained(monkeypatch, task, jobs, message):
    as_task(monkeypatch, task, **jobs)
    with pytest.raises(UsageError, match=message):
        cluster.member()
    monkeypatch.setenv("TF_CONFIG", "{'cluster': 1}")
    with pytest.raises(UsageError, match="not a JSON object"):
        cluster.member()
