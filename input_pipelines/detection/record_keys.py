"""The features of a detection record, as the Object Detection API names them."""

IMAGE = "image/encoded"
FORMAT = "image/format"
SOURCE_ID = "image/source_id"
FILENAME = "image/filename"
SHA256 = "image/key/sha256"
HEIGHT = "image/height"
WIDTH = "image/width"

# Each has one value for each box, if it has any.
EDGES = tuple(f"image/object/bbox/{edge}" for edge in ("ymin", "xmin", "ymax", "xmax"))  # From 0 to 1.
CLASS_TEXT = "image/object/class/text"
CLASS_LABEL = "image/object/class/label"
AREA = "image/object/area"
WEIGHT = "image/object/weight"
IS_CROWD = "image/object/is_crowd"
DIFFICULT = "image/object/difficult"
GROUP_OF = "image/object/group_of"
MASK = "image/object/mask"  # A PNG for each box, or height x width floats for each.
