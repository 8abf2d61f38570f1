"""The helper modules of the TF1 Object Detection API that users' own scripts import.

`tf1-run` supplies them under the original's names, such as `object_detection.utils.label_map_util`, to a
program that has no copy of the original. Names and arguments are the original's.
"""
