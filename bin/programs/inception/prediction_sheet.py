"""A picture of what an exported classifier makes of some validation images."""

import io
import itertools
import math
import os

import tensorflow.compat.v1 as tf
from PIL import Image, ImageDraw, ImageFont

from estimators import files
from input_pipelines.tfrecord import imagenet_records, shards

_COUNT, _COLUMNS = 40, 8
_IMAGE_SIDE, _MARGIN, _CAPTION_HEIGHT = 112, 10, 38
_RIGHT, _WRONG = "#116329", "#b3261e"


def draw(saved_model_dir: str, data_dir: str, picture_path: str) -> tuple[int, int]:
    """Writes a PNG, and returns (images classified correctly, images shown)."""
    records = itertools.chain.from_iterable(shard.records() for shard in shards.find(data_dir, "validation"))
    images, labels = zip(
        *map(imagenet_records.image_and_label, itertools.islice(records, _COUNT)), strict=True
    )
    names = (
        files.read_bytes(os.path.join(saved_model_dir, "assets.extra", "labels.txt")).decode().splitlines()
    )
    with tf.Session(graph=tf.Graph()) as session:
        signature = tf.saved_model.load(session, ["serve"], saved_model_dir).signature_def["classify"]
        outputs = [signature.outputs[key].name for key in ("classes", "probabilities")]
        classes, probabilities = session.run(outputs, {signature.inputs["image_bytes"].name: images})

    width, height = _IMAGE_SIDE + _MARGIN, _IMAGE_SIDE + _CAPTION_HEIGHT + _MARGIN
    rows = math.ceil(len(images) / _COLUMNS)
    sheet = Image.new("RGB", (_COLUMNS * width + _MARGIN, rows * height + _MARGIN), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    for index, (encoded, label, guess) in enumerate(zip(images, labels, classes, strict=True)):
        left, top = _MARGIN + index % _COLUMNS * width, _MARGIN + index // _COLUMNS * height
        sheet.paste(Image.open(io.BytesIO(encoded)).resize((_IMAGE_SIDE, _IMAGE_SIDE)), (left, top))
        caption = f"{names[guess]} {probabilities[index, guess]:.0%}"
        if guess != label:
            caption += f"\nreally: {names[label]}"
        pen.text((left, top + _IMAGE_SIDE + 3), caption, _RIGHT if guess == label else _WRONG, font)
    png = io.BytesIO()
    sheet.save(png, "PNG")
    files.write_atomically(picture_path, png.getvalue())
    return int(sum(classes == labels)), len(images)
