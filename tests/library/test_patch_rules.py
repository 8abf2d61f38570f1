"""Every patch is in the register and on its page, and wrappers of the same method work together."""

import ast
import types

import pytest
import tensorflow.compat.v1 as tf

import estimators
from estimators.compat import internals, patches
from estimators.hooks import bad_records
from tests.support import processes
from tests.support import tiny_program as tiny
from tests.support.model_dirs import eval_lines

PACKAGES = ("bin", "estimators", "input_pipelines", "model_fns", "params")
GIVES_MODULES = ("import_module(", "api_roots(", "sys.modules[")
# Public extension points, and the runner's aliases of our own packages.
NO_PATCHES = {"converter.representative_dataset", "sys.excepthook", "sys.modules[_PARENT]"}


def foreign_names(tree):
    """Returns the names that stand for another project's module, or for something imported from one."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                if (getattr(node, "module", None) or alias.name).partition(".")[0] not in PACKAGES:
                    names.add(alias.asname or alias.name.partition(".")[0])
        elif isinstance(node, ast.Assign | ast.For):
            source, target = (
                (node.iter, node.target) if isinstance(node, ast.For) else (node.value, node.targets[0])
            )
            if not isinstance(target, ast.Attribute) and any(
                call in ast.unparse(source) for call in GIVES_MODULES
            ):
                names.update(name.id for name in ast.walk(target) if isinstance(name, ast.Name))
    return names


def unregistered_patches(source):
    """Yields the assignments to a foreign module or class, or of a function to any object but `self`."""
    tree = ast.parse(source)
    foreign = foreign_names(tree) - {"self"}
    functions = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}

    def is_foreign(owner):
        while isinstance(owner, ast.Attribute):
            owner = owner.value
        is_looked_up = any(call in ast.unparse(owner) for call in GIVES_MODULES)
        return is_looked_up or (isinstance(owner, ast.Name) and owner.id in foreign)

    def is_function(value):
        return isinstance(value, ast.Lambda) or (isinstance(value, ast.Name) and value.id in functions)

    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load) and is_foreign(node.value):
            yield ast.unparse(node)
        elif isinstance(node, ast.Assign) and is_function(node.value):
            attributes = (target for target in node.targets if isinstance(target, ast.Attribute))
            yield from (ast.unparse(each) for each in attributes if ast.unparse(each.value) != "self")
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("setattr", "delattr"):
            if is_foreign(node.args[0]):
                yield ast.unparse(node.args[0])
        elif isinstance(node, ast.Import | ast.ImportFrom) and "mock" in ast.unparse(node):
            yield ast.unparse(node)


@pytest.mark.parametrize(
    "source",
    [
        "import tensorflow.compat.v1 as tf\ntf.train.Saver.save = 1",
        "from tensorflow.python.ops import nn\nnn.a, b = 1, 2",
        "import numpy\nsetattr(numpy, name, 1)",
        "for root in patches.api_roots().values():\n  root.contrib = 1",
        "importlib.import_module('scipy').misc = 1",
        "def run(): pass\nsession.run = run",
        "from unittest import mock",
    ],
)
def test_a_patch_outside_the_register_would_be_found(source):
    assert list(unregistered_patches(source))


def test_nothing_is_patched_outside_the_register():
    found = {
        f"{path.relative_to(processes.ROOT)}: {patch}"
        for package in PACKAGES
        for path in (processes.ROOT / package).rglob("*.py")
        for patch in unregistered_patches(path.read_text())
        if patch not in NO_PATCHES
    }
    assert not found, "Use estimators.compat.patches for these."


@pytest.mark.slow
def test_the_page_lists_every_patch():
    result = processes.python("-m", "tests.support.patches_page", "--check")
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
def test_install_applies_no_speed_patch_and_one_that_does_not_fit_is_a_warning():
    code = """
import estimators
estimators.install()
from estimators.compat import patches
assert {patch.group for patch in patches.applied()} == {"required"}

import tensorflow.compat.v1 as tf
from tensorflow.python.client.session import BaseSession, SessionInterface
del BaseSession.partial_run_setup, SessionInterface.partial_run_setup
estimators.tune()
with tf.Session(graph=tf.Graph()) as session:
    print(session.run(tf.constant(3) * 2))
"""
    result = processes.python("-c", code)
    assert result.stdout == "6\n", result.stderr
    assert "The tuning of sessions does not fit this TensorFlow" in result.stderr


def test_a_cached_evaluation_reports_the_mean_loss_of_the_examples_each_time(model_dir):
    def model_fn(features, labels, mode):
        spec = tiny.model_fn(features, labels, mode, {})
        return spec._replace(eval_metric_ops={estimators.EXAMPLE_MEAN_LOSS: tf.metrics.mean(features)})

    estimator = tf.estimator.Estimator(model_fn, model_dir)
    estimators.train_and_evaluate(
        estimator, estimators.Training(tiny.train_input, 2), [estimators.Evaluation(tiny.eval_input)], 1
    )
    assert [line["loss"] for line in eval_lines(model_dir)] == [1.5, 1.5]
    assert "speed" in {patch.group for patch in patches.applied() if patch.target.endswith("_evaluate_run")}


@pytest.mark.parametrize(("is_chief", "expected"), [(True, ("added",)), (False, ())])
def test_only_a_chief_keeps_the_chief_hooks_that_the_loop_adds(is_chief, expected):
    class Spec(types.SimpleNamespace):
        def _replace(self, **fields):
            return Spec(**{**vars(self), **fields})

    config = tf.estimator.RunConfig()
    config._is_chief = is_chief
    estimator = types.SimpleNamespace(config=config, _config=config, _session_config=None)
    estimator._train_with_estimator_spec = lambda spec, input_hooks, hooks: (spec.training_chief_hooks, hooks)
    with (
        internals.in_cluster(estimator, "", tf.ConfigProto(), owns_variables=is_chief),
        internals.before_training_session(
            estimator, lambda spec: (spec._replace(training_chief_hooks=("added",)), ["first"])
        ),
    ):
        spec = Spec(training_hooks=(), training_chief_hooks=())
        assert estimator._train_with_estimator_spec(spec, [], ["given"]) == (expected, ["first", "given"])


def test_replicas_get_what_a_hook_writes_and_a_bad_record_still_saves_the_work(model_dir):
    def input_fn():
        problems = tf.data.Dataset.from_tensor_slices(["", "", "", "", "record 5", ""])
        return bad_records.without_bad_records(
            problems.map(lambda problem: (problem, 1.0)), skip=False
        ).batch(2)

    class StartAtOne(tf.train.SessionRunHook):
        def begin(self):
            self._assign = tf.trainable_variables()[0].assign([1.0])

        def after_create_session(self, session, coord):
            session.run(self._assign)

    estimator = tiny.make_estimator(model_dir)
    estimators.shard(estimator, 2)
    with pytest.raises(estimators.UsageError, match="record 5"):
        estimators.train(estimator, estimators.Training(input_fn, 10, [StartAtOne()]))
    steps = estimator.get_variable_value("global_step")
    assert steps > 0
    assert estimator.get_variable_value("w") == pytest.approx([3 - 2 * 0.9**steps])
