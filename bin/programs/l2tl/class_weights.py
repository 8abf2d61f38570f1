"""What the controller has learnt about each source class, as a table and a plot."""

import csv
import dataclasses
import io
import os
from collections.abc import Sequence

import numpy as np
import tensorflow.compat.v1 as tf
from PIL import Image, ImageDraw, ImageFont

from bin.programs.l2tl import evidence
from estimators import UsageError, checkpoints, files
from estimators.checkpoints import saved_settings, variables
from estimators.console import log, printable
from model_fns.resnet_l2tl.controller import CLASS_LOGITS

_TABLE, _PLOT = "class_weights.csv", "class_weights.png"
_LOGGED_CLASSES, _PLOTTED_CLASSES = 10, 50
_NAME_LENGTH = 32
_MARGIN, _ROW, _BAR_WIDTH, _VALUE_WIDTH, _HEADING = 20, 24, 480, 56, 60
_ABOVE, _BELOW, _INK, _GRID = "#1f6fb2", "#d9822b", "#222222", "#dddddd"


@dataclasses.dataclass(frozen=True)
class ClassWeight:
    label: int  # As the records have it.
    name: str
    weight: float  # The mean of the weights that the policy draws.
    spread: float  # Their standard deviation, which shrinks as the policy makes up its mind.


def write(checkpoint_path: str, output_dir: str) -> list[ClassWeight]:
    """Writes the table and the plot. Returns the classes, heaviest first."""
    if CLASS_LOGITS not in variables.stored_shapes(checkpoint_path):
        raise UsageError(f"{checkpoint_path} has no class weights. Give a checkpoint from bin.l2tl_main.")
    logits = tf.train.load_variable(checkpoint_path, CLASS_LOGITS).astype(np.float64)
    choices = np.arange(logits.shape[1]) / logits.shape[1]
    chances = np.exp(logits - logits.max(1, keepdims=True))
    chances /= chances.sum(1, keepdims=True)
    means = chances @ choices
    spreads = np.sqrt((chances * (choices - means[:, None]) ** 2).sum(1))

    saved = saved_settings.load_settings(os.path.dirname(checkpoint_path) or ".")
    names, first = saved.get("source_class_names", ()), saved.get("source_first_label", 0)
    rows = [
        ClassWeight(first + i, printable(names[i]) if names else f"label {first + i}", means[i], spreads[i])
        for i in range(len(names) or len(means))
    ]
    rows.sort(key=lambda row: -row.weight)
    title = f"Learnt weight of each source class, at step {checkpoints.step_in_name(checkpoint_path)}"
    with files.output_directory(output_dir, "model_dir"):
        files.write_atomically(os.path.join(output_dir, _TABLE), _as_csv(rows))
        files.write_atomically(os.path.join(output_dir, _PLOT), _as_png(rows, choices.mean(), title))
    return rows


def announce(checkpoint_path: str, output_dir: str) -> None:
    """As `write`, and logs the two ends of the table and whether to trust them."""
    table = as_text(write(checkpoint_path, output_dir), _LOGGED_CLASSES)
    log.info("%s\nSee %s and %s.", table, os.path.join(output_dir, _TABLE), _PLOT)
    log.info("%s", evidence.verdict(checkpoint_path))


def as_text(rows: Sequence[ClassWeight], limit: int | None = None) -> str:
    shown = _ends(rows, limit or len(rows))
    lines = [f"{row.weight:6.3f}  {row.spread:6.3f}  {row.name}" if row else "   ..." for row in shown]
    return "\n".join(["weight  spread  source class", *lines])


def _ends(rows: Sequence[ClassWeight], limit: int) -> Sequence[ClassWeight | None]:
    """None stands for the rows that are left out."""
    return rows if len(rows) <= limit else [*rows[: limit // 2], None, *rows[-(limit // 2) :]]


def _as_csv(rows: Sequence[ClassWeight]) -> bytes:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["label", "class", "weight", "spread"])
    for row in rows:
        # A spreadsheet would take such a name for a formula.
        name = f"'{row.name}" if row.name.lstrip().startswith(("=", "+", "-", "@")) else row.name
        table.writerow([row.label, name, f"{row.weight:.4f}", f"{row.spread:.4f}"])
    return text.getvalue().encode()


def _as_png(rows: Sequence[ClassWeight], start: float, title: str) -> bytes:
    """Bars from the weight at which every class starts."""
    shown = _ends(rows, _PLOTTED_CLASSES)
    font = ImageFont.load_default(14)
    captions = [_caption(row) if row else f"({len(rows) - _PLOTTED_CLASSES} more)" for row in shown]
    left = 2 * _MARGIN + int(max(map(font.getlength, captions)))
    bottom = _HEADING + _ROW * len(shown)
    picture = Image.new("RGB", (left + _BAR_WIDTH + _VALUE_WIDTH + _MARGIN, bottom + 2 * _MARGIN), "white")
    pen = ImageDraw.Draw(picture)
    pen.text((_MARGIN, _MARGIN - 6), title, _INK, ImageFont.load_default(17))

    def x_of(weight: float) -> float:
        return left + weight * _BAR_WIDTH

    for tick in np.linspace(0, 1, 6):
        pen.line([x_of(tick), _HEADING, x_of(tick), bottom], _GRID)
        pen.text((x_of(tick), bottom + 6), f"{tick:.1f}", _INK, font, "mt")
    for index, (row, caption) in enumerate(zip(shown, captions, strict=True)):
        y = _HEADING + _ROW * (index + 0.5)
        pen.text((left - _MARGIN // 2, y), caption, _INK, font, "rm")
        if row:
            low, high = sorted((start, row.weight))
            pen.rectangle([x_of(low), y - 8, x_of(high), y + 8], _ABOVE if row.weight >= start else _BELOW)
            pen.text((x_of(1) + _VALUE_WIDTH, y), f"{row.weight:.3f}", _INK, font, "rm")
    pen.line([x_of(start), _HEADING, x_of(start), bottom], _INK)
    pen.text((x_of(start), _HEADING - 4), "at the start", _INK, font, "mb")
    png = io.BytesIO()
    picture.save(png, "PNG")
    return png.getvalue()


def _caption(row: ClassWeight) -> str:
    name = row.name if len(row.name) <= _NAME_LENGTH else f"{row.name[: _NAME_LENGTH - 3]}..."
    # The built-in font has little but ASCII. The label leads to the full name in the table.
    return name if name.isascii() else f"{name} (label {row.label})"
