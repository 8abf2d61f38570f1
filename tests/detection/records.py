"""Detection records, written without the code under test."""

import io

import numpy as np
import tensorflow.compat.v1 as tf
from PIL import Image


def png(pixels):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG")
    return buffer.getvalue()


def example(pixels, boxes=(), labels=(), **more):
    """`more` has other features, with __ for each / after `image/`."""
    corners = np.array(boxes, float).reshape(-1, 4).T
    values = {
        "encoded": [png(pixels) if isinstance(pixels, np.ndarray) else pixels],
        "object/class/label": labels,
        **{
            f"object/bbox/{k}": v.tolist()
            for k, v in zip(("ymin", "xmin", "ymax", "xmax"), corners, strict=True)
        },
        **{key.replace("__", "/"): value for key, value in more.items()},
    }
    record = tf.train.Example()
    for key, items in values.items():
        for item in items:
            feature = record.features.feature[f"image/{key}"]
            kind = {bytes: feature.bytes_list, int: feature.int64_list, float: feature.float_list}[type(item)]
            kind.value.append(item)
    return record.SerializeToString()


def write(path, serialized, compression=""):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in serialized:
            writer.write(record)
    return path


def squares(count, seed=0):
    """Images of 48 x 64 with one square each: red for class 1, green for class 2."""
    random = np.random.RandomState(seed)
    for index in range(count):
        top, left, label = int(random.randint(24)), int(random.randint(40)), index % 2 + 1
        pixels = random.randint(0, 40, (48, 64, 3), np.uint8)
        pixels[top : top + 24, left : left + 24, label - 1] = 255
        box = [top / 48, left / 64, (top + 24) / 48, (left + 24) / 64]
        yield example(pixels, [box], [label], source_id=[b"%d" % index])
