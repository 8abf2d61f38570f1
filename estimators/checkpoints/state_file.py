"""The file `checkpoint`, in which TensorFlow lists a directory's checkpoints. People edit it by hand."""

import json
import os
import re
from collections.abc import Sequence
from typing import Any

import tensorflow.compat.v1 as tf
from google.protobuf import text_format

from estimators import files

NAME = "checkpoint"
_LINE = re.compile(r"^\s*(model_checkpoint_path|all_model_checkpoint_paths)\s*:\s*(.*)", re.MULTILINE)
_QUOTES = "\"'\u2018\u2019\u201c\u201d"


def exists(model_dir: str) -> bool:
    return files.gfile.exists(os.path.join(model_dir, NAME))


def read(model_dir: str) -> list[str]:
    """Returns the listed names, from the current one to the oldest; none if the file is absent or unreadable.

    Only base names count: TF1 wrote absolute paths, which a moved or copied directory must not follow.
    """
    try:
        content = files.read_bytes(os.path.join(model_dir, NAME))
    except (tf.errors.NotFoundError, tf.errors.FailedPreconditionError):  # Absent, or a directory.
        return []
    text = content.decode(json.detect_encoding(content), errors="replace")
    state = _message([NAME])
    state.Clear()
    try:
        text_format.Merge(text, state)
    except text_format.ParseError:  # An editor left out the quotes, or curled them.
        state.Clear()
        for field, value in _LINE.findall(text):
            path = value.strip().strip(_QUOTES)
            if field == "model_checkpoint_path":
                state.model_checkpoint_path = path
            else:
                state.all_model_checkpoint_paths.append(path)
    if not state.model_checkpoint_path:
        return []
    paths = [state.model_checkpoint_path, *reversed(state.all_model_checkpoint_paths)]
    return list(dict.fromkeys(re.split(r"[/\\]", path)[-1] for path in paths))


def write(model_dir: str, names: Sequence[str]) -> None:
    """Lists these names, given from the current one to the oldest, unless the file does so already."""
    path = os.path.join(model_dir, NAME)
    content = text_format.MessageToBytes(_message(names))
    if not files.gfile.exists(path) or files.read_bytes(path) != content:
        files.write_atomically(path, content)


def _message(names: Sequence[str]) -> Any:
    # TensorFlow makes the names relative to the directory, which leaves them as they are only for ".".
    return tf.train.generate_checkpoint_state_proto(os.curdir, names[0], list(reversed(names)))
