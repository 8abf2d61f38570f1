import pytest
import tensorflow as tf

from estimators import UsageError
from params import label_map


def load(tmp_path, text):
    (tmp_path / "map.pbtxt").write_text(text, encoding="utf-8")
    return label_map.load(str(tmp_path / "map.pbtxt"))


def test_names_display_names_gaps_and_duplicates(tmp_path):
    loaded = load(
        tmp_path,
        """
        item { id: 7 name: "/m/1" display_name: "cat" frequency: RARE keypoints { id: 0 label: "nose" } }
        item { id: 0 name: "background" }
        item { id: 2 name: "cat" ancestor_ids: [7] }
        item { id: 2 name: "kitten" }
        """,
    )
    assert loaded.ids_by_text == {"/m/1": 7, "cat": 7, "background": 0, "kitten": 2}
    assert list(loaded.categories.items()) == [(2, "cat"), (7, "cat")]
    assert loaded.max_id == 7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item { id: 0 name: 'cat' }", r"item 1 \('cat'\) has the id 0"),
        ("item { id: 1 name: 'a' } item { id: -1 name: 'b' }", "item 2 .* has the id -1"),
        ("item { name: 'cat' }", "has no id"),
        ("item { id: 1 name: 'a'\n id: 2 name: 'b' }", "line 2: id is given twice"),
        ("item { id: 1 nmae: 'a' }", "Did you mean name"),
        ("", "has no classes"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        load(tmp_path, text)


def test_a_written_map_is_read_back_from_a_bucket():
    names = {1: "T-shirt/top", 3: 'a "b" \\t é'}
    with tf.io.gfile.GFile("ram://maps/map.pbtxt", "w") as file:
        file.write(label_map.to_text(names))
    assert label_map.load("ram://maps/map.pbtxt") == label_map.from_names(names)
    assert label_map.from_names(names).categories == names
    with pytest.raises(UsageError, match="Cannot read ram://maps/absent"):
        label_map.load("ram://maps/absent")
