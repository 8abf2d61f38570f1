"""Writing generated scenes with their annotations, as the tools of each format lay them out."""

import csv
import io
import json
from typing import Any
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask

from estimators import files
from input_pipelines.detection.annotations import csv_table
from input_pipelines.detection.annotations.boxes import Box, RunLengths
from params.make_scenes import MakeScenesParams


class Writer:
    """Writes one split's images into a folder of its name, and their annotations in it or beside it."""

    def __init__(
        self, directory: str, split: str, class_names: list[str], settings: MakeScenesParams
    ) -> None:
        self._directory, self._split, self._class_names = directory, split, class_names
        self._format, self._side = settings.annotation_format, settings.image_size
        self._with_masks = settings.include_masks
        self._boxes_by_file: dict[str, list[Box]] = {}
        has_pngs = self._with_masks and self._format != "coco"
        files.gfile.makedirs(files.gfile.join(directory, split, *["masks"] * has_pngs))

    def add(self, stem: str, scene: Image.Image, boxes: list[Box], instances: Image.Image) -> None:
        """Writes a scene. In `instances`, the pixels of the nth box's object are n."""
        self._write(f"{self._split}/{stem}.jpg", _encoded(scene, "JPEG", quality=95))
        if self._with_masks and self._format == "coco":
            boxes = [_with_mask(box, np.asarray(instances) == number) for number, box in enumerate(boxes, 1)]
        elif self._with_masks:
            self._write(f"{self._split}/masks/{stem}.png", _encoded(instances, "PNG"))
        if self._format == "voc":
            self._write(f"{self._split}/{stem}.xml", self._voc(f"{stem}.jpg", boxes))
        elif self._format == "yolo":
            self._write(f"{self._split}/{stem}.txt", "".join(map(self._yolo_line, boxes)).encode())
        else:
            self._boxes_by_file[f"{stem}.jpg"] = boxes

    def finish(self) -> None:
        if self._format == "coco":
            self._write(f"{self._split}/annotations.json", self._coco())
        elif self._format == "csv":
            self._write(f"{self._split}_labels.csv", self._csv())
        elif self._format == "yolo":
            self._write(
                f"{self._split}/classes.txt", "".join(f"{name}\n" for name in self._class_names).encode()
            )

    def _write(self, name: str, content: bytes) -> None:
        with files.gfile.GFile(files.gfile.join(self._directory, name), "wb") as file:
            file.write(content)

    def _coco(self) -> bytes:
        images = []
        annotations: list[dict[str, Any]] = []
        for image_id, (file_name, boxes) in enumerate(self._boxes_by_file.items(), 1):
            images.append({"id": image_id, "file_name": file_name, "width": self._side, "height": self._side})
            for box in boxes:
                top, left, bottom, right = box.edges
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": image_id,
                        "category_id": self._class_names.index(box.class_name) + 1,
                        "bbox": [left, top, right - left, bottom - top],
                        "area": box.area or (right - left) * (bottom - top),
                        "iscrowd": 0,
                        **({"segmentation": box.mask._asdict()} if box.mask else {}),
                    }
                )
        categories = [{"id": id_, "name": name} for id_, name in enumerate(self._class_names, 1)]
        return json.dumps({"categories": categories, "images": images, "annotations": annotations}).encode()

    def _csv(self) -> bytes:
        text = io.StringIO()
        table = csv.writer(text, lineterminator="\n")
        table.writerow(csv_table.HEADER)
        for file_name, boxes in self._boxes_by_file.items():
            for name, (top, left, bottom, right), *_ in boxes:
                table.writerow([file_name, self._side, self._side, name, left, top, right, bottom])
        return text.getvalue().encode()

    def _yolo_line(self, box: Box) -> str:
        top, left, bottom, right = np.divide(box.edges, self._side)
        values = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
        return f"{self._class_names.index(box.class_name)} {' '.join(f'{value:.6f}' for value in values)}\n"

    def _voc(self, file_name: str, boxes: list[Box]) -> bytes:
        def add(parent: ElementTree.Element, tag: str, **texts: object) -> ElementTree.Element:
            element = ElementTree.SubElement(parent, tag)
            for key, text in texts.items():
                ElementTree.SubElement(element, key).text = str(text)
            return element

        root = ElementTree.Element("annotation")
        add(root, "filename").text = file_name
        add(root, "size", width=self._side, height=self._side, depth=3)
        for name, (top, left, bottom, right), *_ in boxes:
            element = add(root, "object", name=name, difficult=0)
            add(element, "bndbox", xmin=left, ymin=top, xmax=right, ymax=bottom)
        ElementTree.indent(root)
        return ElementTree.tostring(root, "utf-8") + b"\n"


def _with_mask(box: Box, pixels: np.ndarray) -> Box:
    counts = coco_mask.encode(np.asfortranarray(pixels, np.uint8))["counts"].decode()
    return box._replace(area=int(pixels.sum()), mask=RunLengths((pixels.shape[0], pixels.shape[1]), counts))


def _encoded(image: Image.Image, image_format: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()
