"""Boxes from Pascal VOC's XML format: one file for each image."""

from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from estimators import files
from input_pipelines.detection import annotations
from input_pipelines.detection.annotations import AnnotatedImage, Box

_MAX_BYTES = 16 << 20


def read(path: str) -> AnnotatedImage | None:
    """Returns None for XML of another kind."""
    image = AnnotatedImage(path)
    try:
        root = _parse(path)
        if root.tag != "annotation":
            return None
        image.file_name = root.findtext("filename", "").strip()
        image.size = annotations.declared_size(
            root.findtext("size/width", "").strip(), root.findtext("size/height", "").strip()
        )
        image.boxes = [_box(element) for element in root.findall("object")]
    except ValueError as error:
        image.problem = str(error)
    return image


def _parse(path: str) -> Element:
    if files.gfile.stat(path).length > _MAX_BYTES:
        raise ValueError(f"is over the limit of {_MAX_BYTES >> 20} MiB for an annotation")
    try:
        return ElementTree.fromstring(files.read_bytes(path).lstrip())
    except DefusedXmlException:
        raise ValueError("declares XML entities, which are refused as unsafe") from None
    except (ElementTree.ParseError, LookupError, ValueError) as error:  # The last two: an unknown encoding.
        raise ValueError(f"is not valid XML ({error})") from None


def _box(element: Element) -> Box:
    """As in the original's converter, the numbers are used as they stand, though VOC counts from 1."""
    ymin, xmin, ymax, xmax = (
        annotations.number(element.findtext(f"bndbox/{edge}"), f"<{edge}> in an object's <bndbox>")
        for edge in ("ymin", "xmin", "ymax", "xmax")
    )
    name = annotations.class_name(element.findtext("name"))
    is_difficult = annotations.is_set(element.findtext("difficult"))
    return annotations.checked(Box(name, (ymin, xmin, ymax, xmax), is_difficult=is_difficult))
