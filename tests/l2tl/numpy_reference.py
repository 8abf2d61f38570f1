"""The small network and its joint step in NumPy, with gradients by hand and none of the code under test."""

import collections

import numpy as np


def softmax(logits):
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def _patches(images):
    padded = np.pad(images, [(0, 0), (2, 2), (2, 2), (0, 0)])
    return np.lib.stride_tricks.sliding_window_view(padded, (5, 5), (1, 2))  # n, y, x, channel, dy, dx


def forward(weights, images, head):
    """Returns the logits, and a function from their gradient to the weights' gradients."""
    net, tape = images.astype(np.float64), []
    for name in ("conv1", "conv2"):
        patches = _patches(net)
        active = np.maximum(
            np.einsum("nyxcij,ijcf->nyxf", patches, weights[f"{name}/kernel"]) + weights[f"{name}/bias"], 0
        )
        n, side, _, filters = active.shape
        net = active.reshape(n, side // 2, 2, side // 2, 2, filters).max((2, 4))
        tape.append((name, patches, (active == net.repeat(2, 1).repeat(2, 2)) & (active > 0)))
    pooled_shape = net.shape
    net, dense_tape = net.reshape(len(net), -1), []
    for name in ("dense1", "dense2", head):
        output = net @ weights[f"{name}/kernel"] + weights[f"{name}/bias"]
        passes = (output > 0) | (name == head)
        dense_tape.append((name, net, passes))
        net = output * passes

    def backward(gradient):
        found = {}
        for name, inputs, passes in reversed(dense_tape):
            gradient = gradient * passes
            found[f"{name}/kernel"], found[f"{name}/bias"] = inputs.T @ gradient, gradient.sum(0)
            gradient = gradient @ weights[f"{name}/kernel"].T
        gradient = gradient.reshape(pooled_shape)
        for name, patches, passes in reversed(tape):
            gradient = gradient.repeat(2, 1).repeat(2, 2) * passes
            found[f"{name}/kernel"] = np.einsum("nyxcij,nyxf->ijcf", patches, gradient)
            found[f"{name}/bias"] = gradient.sum((0, 1, 2))
            gradient = np.einsum(
                "nyxfij,ijcf->nyxc", _patches(gradient), weights[f"{name}/kernel"][::-1, ::-1]
            )
        return found

    return net, backward


def cross_entropy(weights, images, labels, head, shares):
    """Returns the sum of the examples' losses, each times its share, and its gradients."""
    logits, backward = forward(weights, images, head)
    chances, one_hot = softmax(logits), np.eye(logits.shape[1])[labels]
    return -(shares * np.log((chances * one_hot).sum(1))).sum(), backward(
        (chances - one_hot) * shares[:, None]
    )


SOURCE_HEAD, TARGET_HEAD = "target_CLS/final_dense_dst", "target_CLS/final_target_dense"


def joint_step(state, images, labels, actions, scale_action, *, rate, rl_rate, decay, scale_divisor):
    """Returns the next value of every variable, by its checkpoint name, and the step's figures."""
    old = {name: np.float64(value) for name, value in state.items()}
    new = dict(old)
    weights = {name: value for name, value in old.items() if name.endswith(("kernel", "bias"))}
    choices = old["rl_controller/logits_rl_w"].shape[1]

    drawn = (np.array(actions) / choices)[labels["src"]]
    size = len(labels["finetune"])
    kept = np.argsort(-drawn, kind="stable")[:size]
    shares = size * drawn[kept] / drawn[kept].sum() / np.count_nonzero(drawn[kept])
    source, source_gradients = cross_entropy(
        weights, images["src"][kept], labels["src"][kept], SOURCE_HEAD, shares
    )
    target, target_gradients = cross_entropy(
        weights, images["finetune"], labels["finetune"], TARGET_HEAD, np.full(size, 1 / size)
    )
    scale = scale_action / scale_divisor
    loss = target + scale * source + decay * sum((value**2).sum() / 2 for value in weights.values())
    source_gradients, target_gradients = (
        collections.defaultdict(int, g) for g in (source_gradients, target_gradients)
    )
    for name, value in weights.items():
        gradient = target_gradients[name] + scale * source_gradients[name] + decay * value
        velocity = new[f"src/{name}/Momentum"] = 0.9 * old[f"src/{name}/Momentum"] + gradient
        new[name] = value - rate * (gradient + 0.9 * velocity)

    reward = np.mean(forward(new, images["target"], TARGET_HEAD)[0].argmax(1) == labels["target"])
    numerator, denominator = (
        f"update_exponential_moving_average/{name}" for name in ("numerator", "denominator")
    )
    new[numerator], new[denominator] = 0.9 * old[numerator] + 0.1 * reward, 0.9 * old[denominator] + 0.1
    advantage = reward - new[numerator] / new[denominator]

    count, log_prob = old["train_rl_global_step"] + 1, 0
    for name, taken in (
        ("rl_controller/logits_rl_w", actions),
        ("rl_controller/loss_logits_rl_w", scale_action),
    ):
        chances, one_hot = softmax(old[name]), np.eye(choices)[taken]
        log_prob += np.mean(np.log((chances * one_hot).sum(-1)))
        gradient = -advantage * (one_hot - chances) / np.size(taken)
        mean = new[f"{name}/Adam"] = 0.9 * old[f"{name}/Adam"] + 0.1 * gradient
        square = new[f"{name}/Adam_1"] = 0.999 * old[f"{name}/Adam_1"] + 0.001 * gradient**2
        new[name] = old[name] - rl_rate * np.sqrt(1 - 0.999**count) / (1 - 0.9**count) * mean / (
            np.sqrt(square) + 1e-8
        )
    new.update(
        global_step=count,
        train_rl_global_step=count,
        beta1_power=0.9 ** (count + 1),
        beta2_power=0.999 ** (count + 1),
    )
    figures = {"loss": loss, "src_loss": source, "finetune_loss": target, "reward": reward}
    return new, {
        **figures,
        "advantage": advantage,
        "log_prob": log_prob,
        "empirical_loss": -advantage * log_prob,
    }
