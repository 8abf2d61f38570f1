"""The sizes and the made-up data that both sides of a pair work on."""

import numpy as np

BATCH_SIZE = 8
INCEPTION_SIDE = 299
INCEPTION_CLASSES = 1001
DETECTOR_CLASSES = 90
DETECTOR_BATCHES = {"ssdlite": (BATCH_SIZE, 300, 300), "faster_rcnn": (1, 600, 800)}  # Images, height, width.
PRODUCT_SIDE = 2048
_BOXES_PER_IMAGE = 7  # COCO's mean.


def groundtruth(batch_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns a batch's normalized boxes [batch, count, 4], and their classes, counted from 0."""
    random = np.random.default_rng(0)
    shape = (batch_size, _BOXES_PER_IMAGE)
    corners = random.uniform(0, 0.5, (*shape, 2))
    boxes = np.concatenate([corners, corners + random.uniform(0.1, 0.5, (*shape, 2))], axis=-1)
    return boxes.astype(np.float32), random.integers(DETECTOR_CLASSES, size=shape)
