"""The YAML file."""

import contextlib
import re

import hypothesis
import pytest
import yaml
from hypothesis import strategies as st

from estimators import UsageError
from params import keras_config
from params.keras_config import Config

CLEAN = """\
dataset:
  dataset_dir: data/xrays
  file_pattern: phase_name/*/*/*/*.png
  names_to_labels: {negative: 0, positive: 1}
  num_samples: 640
  num_classes: 2
  image_type: png
model:
  name: densenet121
train:
  batch_size: 16
  num_epochs: 5
  optimizer_noun: rmsprop
  learning_rate: {initial: 0.0003, decay_factor: 0.5, before_decay: 2}
  classification:
    classification_layers: null
    classification_type: multiclass
"""


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "config.yaml"

    def load(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return Config.from_keys(keras_config.read(str(path)))

    return load


def test_every_key_arrives(load):
    config = load(CLEAN)
    assert config.dataset == keras_config.DatasetSection(
        "data/xrays", "phase_name/*/*/*/*.png", {"negative": 0, "positive": 1}, 640, 2, "png"
    )
    assert (config.model.name, config.model.weights) == ("densenet121", "imagenet")
    assert config.train == keras_config.TrainSection(16, 5, "rmsprop", 1024)
    assert config.learning_rate == keras_config.LearningRateSection(0.0003, 0.5, 2)
    assert Config.from_keys(keras_config.checked_keys(config.to_keys())) == config


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("0.0003", "3e-4"),
        ("0.0003", "'3E-4'"),
        ("16", '"16"'),
        ("640", "6.4e2"),
        ("negative: 0, positive: 1", "'negative':'0', 'positive':'1'"),
        ("{negative: 0, positive: 1}", "[negative, positive]"),
        ("densenet121", "DenseNet121"),
        ("multiclass", "binary"),
        ("null", "[]"),
    ],
)
def test_it_loads_the_same_however_it_is_saved(load, old, new, encoding):
    assert load(CLEAN.replace(old, new), encoding) == load(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("batch_size: 16", "batch_size: many", "train.batch_size is 'many'"),
        ("batch_size: 16", "batchsize: 16", "'train.batchsize'. Did you mean train.batch_size?"),
        ("  batch_size", "batch_size: 1\nx:\n  y", "Put batch_size under train"),
        ("initial: 0.0003", "initial: -1", "train.learning_rate.initial is -1"),
        ("{initial: 0.0003, decay_factor: 0.5, before_decay: 2}", "0.1", "train.learning_rate is 0.1"),
        ("  num_epochs: 5\n", "", "train.num_epochs must be given"),
        ("rmsprop", "sgd", "train.optimizer_noun is 'sgd'; it must be one of"),
        ("densenet121", "xception\n  input_shape: 64", "model.input_shape is [64]"),
        ("densenet121", "vgg16\n  weights: ''", "model.weights is empty"),
        ("positive: 1", "positive: one", "dataset.names_to_labels gives 'positive' the index 'one'"),
        ("{negative: 0, positive: 1}", "[a, a]", "dataset.names_to_labels has the name 'a' twice"),
        ("{negative: 0, positive: 1}", "[true, false]", "Put it in quotes"),
        ("null", "[64, 0]", "train.classification.classification_layers is 0"),
        ("densenet121", "!!python/object/apply:os.getcwd []", "line 9"),
    ],
)
def test_a_mistake_names_its_key(load, old, new, message):
    with pytest.raises(UsageError, match=rf"config\.yaml.*{re.escape(message)}"):
        load(CLEAN.replace(old, new))


@pytest.mark.parametrize("spelling", ["null", "None", "none"])
def test_no_weights_is_spelt_as_in_keras_or_in_yaml(load, spelling):
    assert load(CLEAN.replace("model:", f"model:\n  weights: {spelling}")).model.weights == "none"


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4)


@hypothesis.given(
    st.sampled_from(keras_config.KEYS),
    SCALARS | st.lists(SCALARS, max_size=4) | st.dictionaries(st.text(max_size=2), SCALARS, max_size=2),
)
def test_any_value_is_refused_by_its_key_or_survives_saving(load, key, value):
    content = block = yaml.safe_load(CLEAN)
    *sections, name = key.split(".")
    for section in sections:
        block = block[section]
    block[name] = value
    with contextlib.suppress(UsageError):
        config = load(yaml.safe_dump(content))
        assert Config.from_keys(keras_config.checked_keys(config.to_keys())) == config
        return
    with pytest.raises(UsageError, match=key):
        load(yaml.safe_dump(content))
