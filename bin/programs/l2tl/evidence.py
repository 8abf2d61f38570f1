"""Whether the controller has learnt anything, or its weights have only drifted."""

import numpy as np
import scipy.stats

from estimators.checkpoints import variables
from model_fns.resnet_l2tl.controller import CLASS_LOGITS, GAIN_SUMS
from params.l2tl import MUTUAL_INFORMATION

_SHUFFLES = 999
_SIGNIFICANT = 0.01


def verdict(checkpoint_path: str) -> str:
    """Says whether the class weights can be believed, and if not, what to change."""
    stored = variables.read(
        checkpoint_path, variables.stored_shapes(checkpoint_path).keys() & {CLASS_LOGITS, GAIN_SUMS}
    )
    if not np.ptp(stored[CLASS_LOGITS], axis=1).any():
        return "The class weights have not moved. Check --rl_learning_rate and --first_pretrain_steps."
    if GAIN_SUMS in stored:
        chance = p_value_of_gains(*stored[GAIN_SUMS].astype(np.float64))
        advice = "Train for longer, or raise --target_batch_multiplier. The classes may be equally useful."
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
