"""Boxes from Pascal VOC's XML format: one file for each image."""

import re
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from estimators import files
from input_pipelines.detection.annotations import boxes
from input_pipelines.detection.annotations.boxes import AnnotatedImage, Box
from params import text_files

_MAX_BYTES = 16 << 20
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*\sencoding\s*=\s*["']([\w.-]+)""")


def read(path: str) -> AnnotatedImage | None:
    """Returns the image that a file annotates, or None for XML of another kind."""
    image = AnnotatedImage(path)
    try:
        root = _parse(path)
        if root.tag != "annotation":
            return None
        image.file_name = root.findtext("filename", "").strip()
        image.size = boxes.declared_size(
            root.findtext("size/width", "").strip(), root.findtext("size/height", "").strip()
        )
        image.boxes = [_box(element) for element in root.findall("object")]
    except text_files.LfsPointerError:
        raise
    except ValueError as error:
        image.problem = str(error)
    return image


def _parse(path: str) -> Element:
    if files.gfile.stat(path).length > _MAX_BYTES:
        raise ValueError(f"is over the limit of {_MAX_BYTES >> 20} MiB for an annotation")
    data = files.read_bytes(path)
    text_files.refuse_lfs_pointer(data, path)
    # The XML parser itself knows no encoding with several bytes a character, such as GBK or Shift JIS.
    declared = _DECLARED_ENCODING.match(data)
    encoding = declared[1].decode() if declared else text_files.encoding_of(data)
    try:
        return ElementTree.fromstring(data.decode(encoding).lstrip())
    except DefusedXmlException:
        raise ValueError("declares XML entities, which are refused as unsafe") from None
    except (LookupError, UnicodeError):
        raise ValueError(f"is not text in its encoding, {encoding} (save and declare it as UTF-8)") from None
    except ElementTree.ParseError as error:
        raise ValueError(f"is not valid XML ({error})") from None


def _box(element: Element) -> Box:
    """Reads an object. As in the original's converter, the numbers stand, though VOC counts from 1."""
    ymin, xmin, ymax, xmax = (
        boxes.number(element.findtext(f"bndbox/{edge}"), f"<{edge}> in an object's <bndbox>")
        for edge in ("ymin", "xmin", "ymax", "xmax")
    )
    name = boxes.class_name(element.findtext("name"))
    is_difficult = boxes.is_set(element.findtext("difficult"))
    return boxes.checked(Box(name, (ymin, xmin, ymax, xmax), is_difficult=is_difficult))
