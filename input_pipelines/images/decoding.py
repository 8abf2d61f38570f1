"""Decoding images in the graph, within a limit on their size."""

from collections.abc import Callable

import tensorflow.compat.v1 as tf

MAX_PIXELS = 120_000_000  # Above any camera in common use.

# An image's shape -> where a window begins and its size, as `tf.slice` takes them.
WindowChoice = Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]

_PNG_SIGNATURE = b"\x89PNG"
_PNG_SIZE_OFFSET = 16


def decode_rgb(encoded: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns (problem, uint8 image [height, width, 3]) for JPEG, PNG, BMP or GIF bytes.

    The problem is '' unless the image is absent or too large; other bad bytes make the op fail.
    """
    return decode(encoded, channels=3)


def decode(encoded: tf.Tensor, channels: int | None) -> tuple[tf.Tensor, tf.Tensor]:
    """Decodes as `decode_rgb` does. Without `channels`, the image has those that it was stored with."""
    return _checked(encoded, channels, lambda: _whole(encoded, channels))


def or_fail(problem: tf.Tensor, image: tf.Tensor) -> tf.Tensor:
    """Takes what a decoder returns, and gives the image or fails the request. For serving."""
    with tf.control_dependencies([tf.Assert(tf.equal(problem, ""), ["The input", problem])]):
        return tf.identity(image)


def decode_request(encoded: tf.Tensor) -> tf.Tensor:
    """Gives `decode_rgb`'s image or fails the request, by ops that TensorFlow 1.15 has too. For exports."""

    def starts_with(signature: bytes) -> tf.Tensor:
        return tf.equal(tf.strings.substr(encoded, 0, len(signature)), signature)

    def pixels() -> tf.Tensor:
        own_ops = [
            (starts_with(b"BM"), lambda: tf.image.decode_bmp(encoded, channels=3)),
            (starts_with(b"GIF"), lambda: tf.image.decode_gif(encoded)[0]),
        ]
        return tf.case(own_ops, lambda: tf.image.decode_jpeg(encoded, channels=3))  # It reads PNG as well.

    return or_fail(*_checked(encoded, 3, pixels))


def decode_rgb_window(encoded: tf.Tensor, choose: WindowChoice) -> tuple[tf.Tensor, tf.Tensor]:
    """Decodes a part of an image, as `decode_rgb` does. Of a JPEG, little more than that part is read."""

    def jpeg() -> tf.Tensor:
        begin, size = choose(tf.image.extract_jpeg_shape(encoded))
        return tf.image.decode_and_crop_jpeg(encoded, tf.concat([begin[:2], size[:2]], 0), channels=3)

    def other() -> tf.Tensor:
        image = _whole(encoded, 3)
        return tf.slice(image, *choose(tf.shape(image)))

    return _checked(encoded, 3, lambda: tf.cond(tf.io.is_jpeg(encoded), jpeg, other))


def _whole(encoded: tf.Tensor, channels: int | None) -> tf.Tensor:
    return tf.io.decode_image(encoded, channels=channels, expand_animations=False)


def _checked(
    encoded: tf.Tensor, channels: int | None, pixels: Callable[[], tf.Tensor]
) -> tuple[tf.Tensor, tf.Tensor]:
    problem = first_problem(
        (tf.equal(encoded, ""), "has no image"),
        (_declared_pixels(encoded) > MAX_PIXELS, f"has an image over the limit of {MAX_PIXELS:,} pixels"),
    )
    image = tf.cond(tf.equal(problem, ""), pixels, lambda: tf.zeros([0, 0, channels or 0], tf.uint8))
    return problem, tf.ensure_shape(image, [None, None, channels])


def first_problem(*checks: tuple[tf.Tensor, tf.Tensor | str]) -> tf.Tensor:
    """Returns the text of the first (is wrong, text) pair that applies, or ''."""
    problem = tf.constant("")
    for is_wrong, text in reversed(checks):
        problem = tf.where_v2(is_wrong, text, problem)
    return problem


def _declared_pixels(encoded: tf.Tensor) -> tf.Tensor:
    """Reads the header of the two formats in which a few bytes can claim a vast image."""

    def jpeg() -> tf.Tensor:
        return tf.reduce_prod(tf.image.extract_jpeg_shape(encoded, tf.int64)[:2])

    def png() -> tf.Tensor:
        sides = tf.io.decode_raw(
            tf.strings.substr(encoded, _PNG_SIZE_OFFSET, 8), tf.int32, little_endian=False
        )
        return tf.reduce_prod(tf.cast(sides, tf.int64))

    def other() -> tf.Tensor:
        is_png = tf.equal(tf.strings.substr(encoded, 0, len(_PNG_SIGNATURE)), _PNG_SIGNATURE)
        return tf.cond(is_png, png, lambda: tf.constant(0, tf.int64))

    return tf.cond(tf.io.is_jpeg(encoded), jpeg, other)
