"""Whether the controller has learnt anything, or its weights have only drifted."""

import os

import numpy as np
import scipy.stats

from estimators.checkpoints import saved_settings, variables
from model_fns.resnet_l2tl.controller import CLASS_LOGITS, GAIN_SUMS, STEP
from params.l2tl import MUTUAL_INFORMATION

REWARD_IMAGES = "num_reward_images"  # A key of settings.json.
_SHUFFLES = 999
_SIGNIFICANT = 0.01


def verdict(checkpoint_path: str) -> str:
    """Says whether the class weights can be believed, and if not, what to change."""
    names = variables.stored_shapes(checkpoint_path).keys() & {CLASS_LOGITS, GAIN_SUMS, STEP}
    stored = variables.read(checkpoint_path, names)
    if not np.ptp(stored[CLASS_LOGITS], axis=1).any():
        return "The class weights have not moved. Check --rl_learning_rate and --first_pretrain_steps."
    if GAIN_SUMS in stored:
        saved = saved_settings.load_settings(os.path.dirname(checkpoint_path) or ".")
        if not saved.get(REWARD_IMAGES):
            return "The class weights cannot be told from noise without the run's settings.json and its data."
        sums, sums_of_squares = stored[GAIN_SUMS].astype(np.float64)
        chance = max(
            p_value_of_gains(sums, sums_of_squares),
            p_value_of_information(sums / stored[STEP], saved[REWARD_IMAGES], saved["target_num_classes"]),
        )
        advice = "Train for longer, or put more images in l2l_valid. The classes may also be equally useful."
    else:
        chance = p_value_of_slopes(stored[CLASS_LOGITS].astype(np.float64))
        advice = (
            f"Train a new run with --reward={MUTUAL_INFORMATION}, which is far less noisy than the accuracy."
        )
    if chance < _SIGNIFICANT:
        return f"The class weights moved by more than noise (p < {_SIGNIFICANT})."
    finding = f"The class weights moved no more than noise would (p = {chance:.2f})"
    return f"{finding}, so do not trust their order. {advice}"


def p_value_of_slopes(logits: np.ndarray) -> float:
    """Returns the chance that REINFORCE on pure noise leaves logits [classes, choices] as orderly as these.

    Noise treats all of a class's choices alike, so their logits could stand in any order. A reward that
    depends on the weight gives them a slope. This is a permutation test of the slopes.
    """
    centred = logits - logits.mean(1, keepdims=True)
    rows = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), np.finfo(float).tiny)
    choices = np.linspace(-1, 1, logits.shape[1])
    random = np.random.default_rng(0)
    observed = np.sum((rows @ choices) ** 2)
    shuffled = np.array([np.sum((random.permuted(rows, axis=1) @ choices) ** 2) for _ in range(_SHUFFLES)])
    return float((1 + np.sum(shuffled >= observed * (1 - 1e-9))) / (1 + _SHUFFLES))


def p_value_of_gains(sums: np.ndarray, sums_of_squares: np.ndarray) -> float:
    """Returns the chance that noise gives any class so lasting a gain: a z-test, Bonferroni-corrected."""
    scores = np.abs(sums) / np.sqrt(np.maximum(sums_of_squares, np.finfo(float).tiny))
    return min(1.0, float(2 * scipy.stats.norm.sf(scores.max()) * len(scores)))


def p_value_of_information(mean_gains: np.ndarray, num_images: int, num_target_classes: int) -> float:
    """Returns the chance that the reward's images show so much information by accident: a G-test.

    Every step sees the same images, so a chance pattern in them is a lasting gain too.
    """
    statistic = 2 * num_images * mean_gains.max()
    return min(1.0, float(scipy.stats.chi2.sf(statistic, num_target_classes - 1) * len(mean_gains)))
