"""The faster convolutions and their gradients, against plain loops in float64."""

import numpy as np
import tensorflow.compat.v1 as tf
from hypothesis import given
from hypothesis import strategies as st

from estimators.tuning.convolutions import Geometry, Lines, Pointwise, Squares, WholeRows


@st.composite
def cases(draw):
    taps = draw(st.integers(2, 9))
    method, kernel = draw(
        st.sampled_from(
            [
                (Lines, (taps, 1)),
                (Lines, (1, taps)),
                (Squares, (3, 3)),
                (Pointwise, (1, 1)),
                (WholeRows, (taps, 4)),
            ]
        )
    )
    padding = [(draw(st.integers(0, side - 1)), draw(st.integers(0, side - 1))) for side in kernel]
    outputs = [
        draw(st.integers(max(sum(pads) - side + 2, 1), 18))
        for side, pads in zip(kernel, padding, strict=True)
    ]
    if method is WholeRows:
        padding, outputs[1] = [(0, 0), (0, 0)], 1
    inputs = [size + side - 1 - sum(pads) for size, side, pads in zip(outputs, kernel, padding, strict=True)]
    before = tuple(pads[0] for pads in padding)
    return (
        method(Geometry(tuple(inputs), kernel, tuple(outputs), before, 2, 3)),
        padding,
        draw(st.integers(1, 3)),
    )


def by_loops(images, kernel, output_gradient, padding):
    padded = np.pad(np.float64(images), [(0, 0), *padding, (0, 0)])
    outputs, to_padded, to_kernel = (
        np.zeros(output_gradient.shape),
        np.zeros(padded.shape),
        np.zeros(kernel.shape),
    )
    for row, column in np.ndindex(kernel.shape[:2]):
        window = np.s_[:, row : row + outputs.shape[1], column : column + outputs.shape[2]]
        outputs += padded[window] @ kernel[row, column]
        to_padded[window] += output_gradient @ kernel[row, column].T
        to_kernel[row, column] = np.einsum("nhwc,nhwk->ck", padded[window], output_gradient)
    (top, _), (left, _) = padding
    return outputs, to_padded[:, top : top + images.shape[1], left : left + images.shape[2]], to_kernel


@given(cases())
def test_any_size_and_padding_gives_the_convolution_and_both_gradients(case):
    method, padding, batch = case
    geometry, random = method.geometry, np.random.RandomState(0)
    shapes = ([batch, *geometry.inputs, 2], [*geometry.kernel, 2, 3], [batch, *geometry.outputs, 3])
    arrays = [np.float32(random.randn(*shape)) for shape in shapes]
    images, kernel, gradient = map(tf.constant, arrays)
    found = (
        method.convolve(images, kernel),
        method.input_gradient(gradient, kernel),
        method.kernel_gradient(images, gradient),
    )
    for value, expected in zip(found, by_loops(*arrays, padding), strict=True):
        assert value.shape == expected.shape
        np.testing.assert_allclose(value, expected, rtol=0, atol=2e-5 * max(np.abs(expected).max(), 1))
