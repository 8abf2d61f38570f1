"""Inception's export in the real converters and runtimes."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from input_pipelines import imagenet
from tests.support import runtimes
from tests.support.images import encode
from tests.support.short_inception import SMALL, main

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    root = tmp_path_factory.mktemp("deployed")
    paths = [f"--model_dir={root}/model", f"--export_dir={root}/export"]
    main(
        *paths,
        *SMALL,
        "--use_data=fake",
        "--mode=train",
        "--train_steps=1",
        "--num_classes=4",
        "--random_seed=0",
    )
    (folder,) = (root / "export").iterdir()
    return folder


def test_every_runtime_gives_the_probabilities_of_the_saved_model(export):
    photo = encode(np.random.RandomState(0).randint(0, 256, (9, 12, 3), np.uint8).repeat(10, 0).repeat(10, 1))
    signatures = tf.saved_model.load_v2(str(export)).signatures
    expected = signatures["classify"](image_bytes=tf.constant([photo]))["probabilities"].numpy()
    assert np.ptp(expected) > 1e-2
    images = imagenet.preprocess_raw_bytes(tf.constant(photo), params={"height": 75, "width": 75})[
        None
    ].numpy()

    frozen, output = export / "frozen_inference_graph.pb", "probabilities"
    converters = [
        tf.lite.TFLiteConverter.from_frozen_graph(str(frozen), ["input"], [output]),
        tf.lite.TFLiteConverter.from_saved_model(str(export), signature_key="preprocessed:classify"),
    ]
    results = [
        *(
            next(v for v in runtimes.run_tflite(c.convert(), images).values() if v.ndim == 2)
            for c in converters
        ),
        runtimes.run_onnx(frozen, "input", [output], images)[output],
        runtimes.run_opencv(frozen, images, ""),
    ]
    for result in results:
        np.testing.assert_allclose(result, expected, atol=1e-4, rtol=0)


def test_tensorflow_1_15_knows_every_op_and_attribute(export):
    assert not runtimes.unknown_to_tf1(runtimes.read_saved_model(export))
    assert not runtimes.unknown_to_tf1(runtimes.read_graph(export / "frozen_inference_graph.pb"))
