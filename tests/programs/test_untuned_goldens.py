"""One golden of each program with the tuning off, which is how the library's users run them by default."""

import pytest
import tensorflow.compat.v1 as tf

import estimators
from tests.detection import test_golden as detection
from tests.inception import test_golden as inception
from tests.keras_finetune import test_model as keras
from tests.keras_finetune.test_model import mobilenet_file  # noqa: F401
from tests.l2tl import test_networks as l2tl
from tests.progressive import test_lag_model as lag

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def untuned(tuning_on):
    estimators.tune(False)


def test_inception():
    inception.test_variables_end_points_logits_and_loss()


def test_l2tl():
    with tf.Session(graph=tf.Graph()) as session:
        l2tl.test_resnet50_gives_the_originals_numbers(session)


def test_detection():
    detection.test_variables_anchors_outputs_losses_and_detections("ssd_mobilenet_v1_coco")


def test_lag(tmp_path):
    lag.test_variables_and_one_step(tmp_path, stage=2)


def test_keras(mobilenet_file, model_dir):  # noqa: F811
    keras.test_step_0_predictions_are_the_keras_models_own(mobilenet_file, model_dir)
