"""From COCO, VOC, CSV and YOLO annotations to detection records."""
