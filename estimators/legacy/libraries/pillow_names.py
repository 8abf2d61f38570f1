"""Names and behaviour that Pillow 9.5 and 10 removed."""

import functools
from collections.abc import Callable
from typing import Any

import PIL

from estimators.compat import patches
from estimators.legacy import import_hooks
from estimators.legacy.libraries import refused_calls

_WHY = "TF1 programs use constants, text measurements and a default font that Pillow has removed."

_supply = functools.partial(patches.supply, group="runner", reason=_WHY)
_replace = functools.partial(patches.replace, group="runner", reason=_WHY)


def apply() -> None:
    _supply(PIL, "PILLOW_VERSION", PIL.__version__)
    import_hooks.after_import("PIL.Image", _restore_image)
    import_hooks.after_import("PIL.ImageFont", _restore_fonts)
    import_hooks.after_import("PIL.ImageDraw", _restore_drawing)


def _restore_image(module: Any) -> None:
    for old, new in {"ANTIALIAS": "LANCZOS", "CUBIC": "BICUBIC", "LINEAR": "BILINEAR"}.items():
        _supply(module, old, getattr(module, new))
    _supply(module, "PILLOW_VERSION", PIL.__version__)
    _supply(module, "isImageType", lambda value: isinstance(value, module.Image))
    refused_calls.retry(module.Image, "save", {"cannot write mode I as PNG": _in_16_bits}, reason=_WHY)


def _in_16_bits(save: Callable[..., None], image: Any, *args: Any, **kwargs: Any) -> None:
    save(image.convert("I;16"), *args, **kwargs)


def _restore_fonts(module: Any) -> None:
    for font in (module.ImageFont, module.FreeTypeFont, module.TransposedFont):
        _supply(font, "getsize", _line_size)
    _supply(module.FreeTypeFont, "getoffset", lambda font, text: font.getbbox(text)[:2])
    _supply(module.FreeTypeFont, "getsize_multiline", _lines_size)
    _supply(module, "LAYOUT_BASIC", module.Layout.BASIC)
    _supply(module, "LAYOUT_RAQM", module.Layout.RAQM)
    scalable = module.load_default

    @functools.wraps(scalable)
    def load_default(size: float | None = None) -> Any:
        """Without a size, it gives the bitmap font that was the default."""
        return module.load_default_imagefont() if size is None else scalable(size)

    _replace(module, "load_default", load_default)


def _line_size(
    font: Any,
    text: str,
    direction: Any = None,
    features: Any = None,
    language: Any = None,
    stroke_width: int = 0,
) -> tuple[int, int]:
    right, bottom = font.getbbox(text, direction=direction, features=features, language=language)[2:]
    return right + 2 * stroke_width, bottom + 2 * stroke_width


def _lines_size(
    font: Any, text: str, direction: Any = None, spacing: int = 4, **options: Any
) -> tuple[int, int]:
    lines = text.split("\n")
    line_height = _line_size(font, "A", stroke_width=options.get("stroke_width", 0))[1]
    width = max(_line_size(font, line, direction, **options)[0] for line in lines)
    return width, len(lines) * (line_height + spacing) - spacing


def _restore_drawing(module: Any) -> None:
    def multiline_textsize(draw: Any, text: str, font: Any = None, spacing: int = 4, **options: Any) -> Any:
        return _lines_size(font or draw.getfont(), text, spacing=spacing, **options)

    def textsize(draw: Any, text: str, font: Any = None, spacing: int = 4, **options: Any) -> Any:
        if "\n" in text:
            return multiline_textsize(draw, text, font, spacing, **options)
        return _line_size(font or draw.getfont(), text, **options)

    draw_rectangle = module.ImageDraw.rectangle

    @functools.wraps(draw_rectangle)
    def rectangle(draw: Any, xy: Any, *args: Any, **kwargs: Any) -> None:
        """Takes the corners in any order, as an untrained detector gives them."""
        x0, y0, x1, y1 = (*xy[0], *xy[1]) if len(xy) == 2 else xy
        draw_rectangle(draw, (min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)), *args, **kwargs)

    _supply(module.ImageDraw, "textsize", textsize)
    _supply(module.ImageDraw, "multiline_textsize", multiline_textsize)
    _replace(module.ImageDraw, "rectangle", rectangle)
