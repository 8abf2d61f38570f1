"""A label map's messages. They read and write the original's text format, but not its binary one."""

from params.label_map import MESSAGES

StringIntLabelMap = MESSAGES["LabelMap"]
StringIntLabelMapItem = MESSAGES["Item"]
