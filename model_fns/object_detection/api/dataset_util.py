"""Building the features of a `tf.train.Example`, and reading Pascal VOC's files."""

from collections.abc import Iterable
from typing import Any

import tensorflow.compat.v1 as tf

from estimators import files
from params import text_files


def int64_list_feature(value: Iterable[int]) -> tf.train.Feature:
    return tf.train.Feature(int64_list={"value": value})


def float_list_feature(value: Iterable[float]) -> tf.train.Feature:
    return tf.train.Feature(float_list={"value": value})


def bytes_list_feature(value: Iterable[bytes]) -> tf.train.Feature:
    return tf.train.Feature(bytes_list={"value": value})


def int64_feature(value: int) -> tf.train.Feature:
    return int64_list_feature([value])


def float_feature(value: float) -> tf.train.Feature:
    return float_list_feature([value])


def bytes_feature(value: bytes) -> tf.train.Feature:
    return bytes_list_feature([value])


def read_examples_list(path: str) -> list[str]:
    """Returns the first word of each line that has one, as in `ImageSets/Main/cat_train.txt`."""
    lines = text_files.decode(files.read_bytes(path), path).splitlines()
    return [line.strip().partition(" ")[0] for line in lines if line.strip()]


def recursive_parse_xml_to_dict(xml: Any) -> dict[str, Any]:
    """Returns {tag: content} for an element of ElementTree or lxml. Only `object` becomes a list."""
    content: dict[str, Any] = {}
    for child in xml:
        (value,) = recursive_parse_xml_to_dict(child).values()
        content[child.tag] = [*content.get("object", ()), value] if child.tag == "object" else value
    return {xml.tag: content or xml.text}
