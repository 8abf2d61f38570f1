"""REINFORCE, on a reward whose best policy is known."""

import numpy as np
import pytest
import scipy.special
import tensorflow.compat.v1 as tf

from bin.programs.l2tl import evidence
from estimators.checkpoints import saved_settings
from model_fns.resnet_l2tl import controller, information
from params.l2tl import JointParams, settings_of
from tests.l2tl.numpy_reference import softmax

EFFECTS = np.float32([1, -1, 1, -1, -1, 1])  # Of each source class on the reward.


@pytest.mark.parametrize("model_type", ["resnet", "small"])
def test_a_planted_reward_raises_the_helpful_classes_and_lowers_the_harmful(model_type):
    params = {"src_num_classes": 6, "num_choices": 10, "rl_learning_rate": 0.05, "loss_weight_scale": 100}
    settings = settings_of(JointParams, {**params, "model_type": model_type, "loss_type": 4})
    with tf.Session(graph=tf.Graph()) as session:
        tf.set_random_seed(0)
        decision = controller.decide(settings)
        scale_share = decision.loss_scale * (10 if settings.is_small else 1)
        planted = tf.reduce_sum(decision.class_weights * EFFECTS) - scale_share
        reward = 0.5 + 0.1 * planted + tf.random.normal([], stddev=0.02)
        update, _ = controller.reinforce(decision, reward, settings)
        session.run(tf.global_variables_initializer())
        for _ in range(800):
            session.run(update)
        class_logits, scale_logits = session.run(tf.trainable_variables())

    weights = softmax(class_logits) @ (np.arange(10) / 10)  # They start at 0.45.
    assert weights[EFFECTS > 0].min() > 0.7
    assert weights[EFFECTS < 0].max() < 0.2
    assert softmax(scale_logits) @ np.linspace(0, 1, len(scale_logits)) < 0.3


def test_the_baseline_is_the_mean_of_the_cores_rewards(monkeypatch):
    """Three other cores are played by a sum that adds their rewards, 0.1, 0.2 and 0.5."""
    with tf.Session(graph=tf.Graph()) as session:
        reward = tf.constant(0.8)
        monkeypatch.setattr(tf.tpu, "cross_replica_sum", lambda x: x + 0.8 if x is reward else 4 * x)
        monkeypatch.setattr(tf.tpu, "CrossShardOptimizer", lambda optimizer: optimizer)
        settings = settings_of(JointParams, {"use_tpu": True})
        _, scalars = controller.reinforce(controller.decide(settings), reward, settings)
        session.run(tf.global_variables_initializer())
        first, second = session.run(scalars), session.run(scalars, {reward: 0.0})
    assert (first["baseline"], first["advantage"]) == pytest.approx((0.4, 0.4))
    assert second["baseline"] == pytest.approx((0.95 * 0.4 + 0.2) / 1.95)


def test_the_parts_of_the_mutual_information_are_those_of_its_definition():
    random = np.random.RandomState(0)
    logits, labels = random.normal(0, 3, (12, 5)), np.arange(12) % 3  # The target's class 3 is absent.
    logits[:, 4] = -200  # No image looks like this source class.
    joint = np.stack([softmax(logits)[labels == label].sum(0) for label in range(3)], 1) / 12
    expected = scipy.special.rel_entr(joint, joint.sum(1, keepdims=True) * joint.sum(0)).sum(1)
    np.testing.assert_allclose(information.of_classes(np.float32(logits), labels, 4), expected, atol=1e-6)


def trained_controller(path, model_step, reward):
    settings = settings_of(JointParams, {"src_num_classes": 6, "rl_learning_rate": 0.02, "reward": reward})
    with tf.Session(graph=tf.Graph()) as session:
        tf.set_random_seed(0)
        decision = controller.decide(settings)
        accuracy, class_rewards = model_step(decision)
        update, _ = controller.reinforce(decision, accuracy, settings, class_rewards)
        session.run(tf.global_variables_initializer())
        for _ in range(400):
            session.run(update)
        return tf.train.Saver().save(session, str(path / "model.ckpt")), session.run(decision.mean_weights)


@pytest.mark.parametrize("strength", [0, 1])
def test_the_verdict_tells_a_planted_accuracy_from_noise(tmp_path, strength):
    def model_step(decision):
        return strength * tf.reduce_sum(decision.class_weights * EFFECTS) + tf.random.normal([], 0, 0.3), None

    verdict = evidence.verdict(trained_controller(tmp_path, model_step, "accuracy")[0])
    assert ("moved by more than noise" if strength else "--reward=mutual_information") in verdict


@pytest.mark.parametrize("strength", [0, 3])
def test_mutual_information_raises_the_classes_that_predict_the_labels(tmp_path, strength):
    """As in a real run, every step draws from the same few images, whose chance patterns therefore last."""
    labels = np.arange(300) % 3
    logits = strength * np.eye(6)[np.flatnonzero(EFFECTS > 0)[labels]] + np.random.RandomState(0).randn(
        300, 6
    )

    def model_step(decision):
        drawn = tf.random.uniform([32], 0, 300, tf.int32)
        batch = tf.gather(np.float32(logits), drawn), tf.gather(labels, drawn)
        return tf.constant(0.5), information.above_chance(*batch, 3)

    path, weights = trained_controller(tmp_path, model_step, "mutual_information")
    saved_settings.save(str(tmp_path), {evidence.REWARD_IMAGES: 300, "target_num_classes": 3})
    assert ("moved by more than noise" if strength else "no more than noise") in evidence.verdict(path)
    if strength:
        assert weights[EFFECTS > 0].min() > 0.8
        assert weights[EFFECTS < 0].max() < 0.1
