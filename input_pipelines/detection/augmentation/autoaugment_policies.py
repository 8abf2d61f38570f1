"""The policies that Zoph and others found in "Learning Data Augmentation Strategies for Object Detection"."""

from typing import NamedTuple


class Operation(NamedTuple):
    name: str
    probability: float
    level: int  # From 0 to 10.


# A line is a sub-policy: operations, each with its probability and level, that are applied in turn.
_V0 = """
    translate_x .6 4, equalize .8 10
    objects_translate_y .2 2, cutout .8 8
    sharpness 0 8, shear_x .4 0
    shear_y 1 2, objects_translate_y .6 6
    rotate .6 10, color 1 6"""
_TABLES = {
    "test": "translate_x 1 4, equalize 1 10",
    "v0": _V0,
    "v1": f"""{_V0}
    color 0 0, objects_shear_x .8 4
    objects_shear_y .8 2, objects_flip 0 10
    equalize .6 10, translate_x .2 2
    color 1 10, objects_translate_y .4 6
    rotate .8 10, contrast 0 10
    cutout .2 2, brightness .8 10
    color 1 6, equalize 1 2
    objects_cutout .4 6, objects_translate_y .8 2
    color .2 8, rotate .8 10
    sharpness .4 4, objects_translate_y 0 4
    sharpness 1 4, solarize_add .4 4
    rotate 1 8, sharpness .2 8
    shear_y .6 10, objects_equalize .6 8
    shear_x .2 6, objects_translate_y .2 10
    solarize_add .6 8, brightness .8 10""",
    "v2": """
    color 0 6, cutout .6 8, sharpness .4 8
    rotate .4 8, sharpness .4 2, rotate .8 10
    translate_y 1 8, autocontrast .8 2
    autocontrast .4 6, shear_x .8 8, brightness 0 10
    solarize_add .2 6, contrast 0 10, autocontrast .6 0
    cutout .2 0, solarize .8 8, color 1 4
    translate_y 0 4, equalize .6 8, solarize 0 10
    translate_y .2 2, shear_y .8 8, rotate .8 8
    cutout .8 8, brightness .8 8, cutout .2 2
    color .8 4, translate_y 1 6, rotate .6 6
    rotate .6 10, cutout_in_a_box 1 4, cutout .2 8
    rotate 0 0, equalize .6 6, shear_y .6 8
    brightness .8 8, autocontrast .4 2, brightness .2 2
    translate_y .4 8, solarize .4 6, solarize_add .2 10
    contrast 1 10, solarize_add .2 8, equalize .2 4""",
    "v3": """
    posterize .8 2, translate_x 1 8
    cutout_in_a_box .2 10, sharpness 1 8
    rotate .6 8, rotate .8 10
    equalize .8 10, autocontrast .2 10
    solarize_add .2 2, translate_y .2 8
    sharpness 0 2, color .4 8
    equalize 1 8, translate_y 1 8
    posterize .6 2, rotate 0 10
    autocontrast .6 0, rotate 1 6
    equalize 0 4, cutout .8 10
    brightness 1 2, translate_y 1 6
    contrast 0 2, shear_y .8 0
    autocontrast .8 10, contrast .2 10
    rotate 1 10, cutout 1 10
    solarize_add .8 6, equalize .8 8""",
}


def sub_policies(policy_name: str) -> list[list[Operation]]:
    """Returns a policy's sub-policies, without the operations whose probability is 0."""
    rows = [map(str.split, line.split(",")) for line in _TABLES[policy_name].strip().splitlines()]
    return [
        [Operation(name, float(chance), int(level)) for name, chance, level in row if float(chance)]
        for row in rows
    ]
