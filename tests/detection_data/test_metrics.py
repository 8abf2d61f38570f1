import io
import math

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from estimators import UsageError
from model_fns.object_detection import instance_masks, metrics, pascal_metrics
from model_fns.object_detection.scored_images import ScoredImage

CATEGORIES = {1: "cat", 2: "dog", 5: "emu", 6: "absent"}
HEIGHT, WIDTH, PADDED = 256, 512, 16  # Powers of two, so that normalising loses nothing.
COCO_NAMES = [
    *(f"Precision/mAP{x}" for x in ("", "@.50IOU", "@.75IOU", " (small)", " (medium)", " (large)")),
    *(f"Recall/AR@{x}" for x in ("1", "10", "100", "100 (small)", "100 (medium)", "100 (large)")),
]
MAP = "DetectionBoxes_Precision/mAP"
BOX_SETS = metrics.Options([metrics.COCO, metrics.PASCAL, metrics.WEIGHTED_PASCAL], True, True, 0)


def scenes(seed, noise, count=12):
    """Returns (truth, found) for each image: lists of COCO-style dicts."""
    rng = np.random.default_rng(seed)

    def annotation():
        box = [*rng.integers(0, 100, 2).tolist(), *(rng.integers(8, 16, 2) * rng.choice([1, 4, 10])).tolist()]
        return {"bbox": box, "category_id": int(rng.choice([1, 2, 5]))}

    result = []
    for index in range(count):
        truth = [
            {**annotation(), "iscrowd": int(rng.random() < 0.2), "difficult": bool(rng.random() < 0.2)}
            for _ in range(index % 6)
        ]
        found = truth
        if noise:
            found = [
                {**item, "bbox": (item["bbox"] + rng.integers(-noise, noise + 1, 4)).tolist()}
                for item in truth * 2
                if rng.random() < 0.7
            ] + [annotation() for _ in range(index % 4)]
        result.append((truth, [{**item, "score": float(np.float32(rng.random()))} for item in found]))
    return result


def padded(lists, key):
    def value(item):
        if key != "bbox":
            return item[key]
        x, y, w, h = item[key]
        return [y / HEIGHT, x / WIDTH, (y + h) / HEIGHT, (x + w) / WIDTH]

    filler = [0, 0, 0.5, 0.5] if key == "bbox" else 1  # It would change the scores if it counted.
    return np.float32([[*map(value, items), *[filler] * (PADDED - len(items))] for items in lists])


def tensors(data, ids=None, **more):
    truth, found = zip(*data, strict=True)
    return (
        metrics.Images(np.array(ids or range(len(data))), np.array([[HEIGHT, WIDTH]] * len(data)), **more),
        metrics.Detections(
            *(padded(found, key) for key in ("bbox", "category_id", "score")), np.float32([*map(len, found)])
        ),
        metrics.Groundtruth(
            *(padded(truth, key) for key in ("bbox", "category_id")),
            np.int32([*map(len, truth)]),
            *(padded(truth, key) for key in ("iscrowd", "difficult")),
        ),
    )


def batches(arrays, size=5):
    return tf.data.Dataset.from_tensor_slices(arrays).batch(size)


def evaluate(arrays, options=BOX_SETS):
    with tf.Graph().as_default(), tf.Session() as session:
        batch = tf.data.make_one_shot_iterator(batches(arrays)).get_next()
        ops = metrics.eval_metric_ops(*batch, CATEGORIES, options)
        session.run(tf.local_variables_initializer())
        for _ in range(math.ceil(len(arrays[0].ids) / 5)):
            session.run([update for _, update in ops.values()])
        return session.run({name: value for name, (value, _) in ops.items()})


def library_stats(data, category=None):
    truth = [{**item, "image_id": i} for i, (items, _) in enumerate(data) for item in items]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": i} for i in range(len(data))],
        "categories": [{"id": id_} for id_ in CATEGORIES],
        "annotations": [{**a, "id": n, "area": math.prod(a["bbox"][2:])} for n, a in enumerate(truth, 1)],
    }
    coco.createIndex()
    found = coco.loadRes([{**item, "image_id": i} for i, (_, items) in enumerate(data) for item in items])
    evaluator = COCOeval(coco, found, "bbox")
    if category:
        evaluator.params.catIds = [category]
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    return evaluator.stats


@pytest.mark.parametrize("noise", [0, 3])
def test_coco_metrics_are_the_librarys_own(noise, capsys):
    data = scenes(0, noise, count=24)
    assert any(item["iscrowd"] for truth, _ in data for item in truth)
    got = evaluate(tensors(data))
    assert not capsys.readouterr().out
    assert got[MAP] == 1 if noise == 0 else 0.05 < got[MAP] < 0.9
    np.testing.assert_allclose([got[f"DetectionBoxes_{x}"] for x in COCO_NAMES], library_stats(data), 1e-6)
    for id_, name in CATEGORIES.items():
        stats = library_stats(data, id_)
        assert got[f"DetectionBoxes_PerformanceByCategory/mAP/{name}"] == pytest.approx(stats[0])
        np.testing.assert_allclose(
            [got[f"DetectionBoxes_{x} ByCategory/{name}"] for x in COCO_NAMES], stats, 1e-6
        )


def voc_average_precision(data, classes):
    """The VOC development kit's procedure, box by box."""

    def iou(a, b):
        both = math.prod(max(min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i]), 0) for i in (0, 1))
        return both / (a[2] * a[3] + b[2] * b[3] - both)

    wanted = sum(t["category_id"] in classes and not t["difficult"] for truth, _ in data for t in truth)
    ranked = [(item, truth) for truth, found in data for item in found if item["category_id"] in classes]
    taken, tried, curve = set(), 0, []
    for item, truth in sorted(ranked, key=lambda pair: -pair[0]["score"]):
        rivals = [t for t in truth if t["category_id"] == item["category_id"]]
        best = max(rivals, key=lambda t: iou(t["bbox"], item["bbox"]), default=None)
        if best and iou(best["bbox"], item["bbox"]) >= 0.5:
            if best["difficult"]:
                continue
            taken.add(id(best))
        tried += 1
        curve.append((len(taken), len(taken) / tried))
    levels = [max((p for hits, p in curve if hits >= n), default=0) for n in range(1, wanted + 1)]
    return sum(levels) / wanted if wanted else math.nan


@given(st.integers(0, 1000), st.integers(0, 5), st.integers(1, 12))
def test_pascal_metrics_match_a_box_by_box_calculation(seed, noise, count):
    data = scenes(seed, noise, count)

    def column(items, key, dtype):
        return np.array([item[key] for item in items], dtype)

    def boxes(items):
        x, y, w, h = column(items, "bbox", np.float32).reshape(-1, 4).T
        return np.stack([y, x, y + h, x + w], 1), column(items, "category_id", int)

    images = [
        ScoredImage(
            *boxes(f),
            column(f, "score", float),
            *boxes(t),
            None,
            column(t, "difficult", bool),
            column(t, "iscrowd", bool),
        )
        for t, f in data
    ]
    each = {id_: voc_average_precision(data, [id_]) for id_ in CATEGORIES}
    present = [id_ for id_ in each if not math.isnan(each[id_])]
    plain = np.mean([each[id_] for id_ in present]) if present else math.nan
    for name, mean in (
        (metrics.PASCAL, plain),
        (metrics.WEIGHTED_PASCAL, voc_average_precision(data, present)),
    ):
        got = pascal_metrics.compute(images, CATEGORIES, pascal_metrics.RULES[name])
        np.testing.assert_allclose(list(got.values()), [mean, *each.values()])


def test_pascal_metrics_have_the_originals_names():
    data = scenes(1, 3)
    got = evaluate(tensors(data))
    assert got["PascalBoxes_PerformanceByCategory/AP@0.5IOU/dog"] == pytest.approx(
        voc_average_precision(data, [2])
    )
    assert got["WeightedPascalBoxes_Precision/mAP@0.5IOU"] == pytest.approx(
        voc_average_precision(data, [1, 2, 5])
    )
    assert 0 < got["PascalBoxes_Precision/mAP@0.5IOU"] < 1


def test_no_detections_score_zero_and_no_ground_truth_scores_minus_one():
    data = scenes(0, 3)
    assert evaluate(tensors([(truth, []) for truth, _ in data]))[MAP] == 0
    assert evaluate(tensors([([], found) for _, found in data]))[MAP] == -1


def test_repeated_ids_and_fillers_are_not_scored():
    perfect, noisy = scenes(0, 0, 6), scenes(1, 5, 6)
    assert evaluate(tensors(perfect + noisy, ids=list("abcdef") * 2))[MAP] == 1
    assert evaluate(tensors(noisy + perfect, is_real=np.arange(12) >= 6))[MAP] == 1


def test_a_reused_graph_starts_afresh():
    with tf.Graph().as_default(), tf.Session() as session:
        is_perfect = tf.placeholder(tf.bool, [])
        batch = tf.nest.map_structure(
            lambda a, b: None if a is None else tf.where_v2(is_perfect, a, b),
            tensors(scenes(0, 0)),
            tensors(scenes(1, 5)),
        )
        value, update = metrics.eval_metric_ops(*batch, CATEGORIES)[MAP]
        reset = tf.local_variables_initializer()
        session.run(reset)
        session.run(update, {is_perfect: False})
        assert session.run(value) == session.run(value) < 1
        session.run(update, {is_perfect: True})
        assert session.run(value) == 1
        session.run(update, {is_perfect: False})  # An evaluation that is cut short.
        session.run(reset)
        session.run(update, {is_perfect: True})
        assert session.run(value) == 1
        session.run(reset)
        assert session.run(value) == -1


def test_estimator_writes_side_by_side_pictures(tmp_path):
    pixels = np.full((2, 40, 40, 3), 255, np.uint8)
    pixels[:, :20] = 0  # The rest is padding.
    truth = {"bbox": [300, 100, 100, 100], "category_id": 1, "iscrowd": 0, "difficult": 0}
    found = [{**truth, "bbox": [50, 100, 100, 100], "score": 0.9}, {**truth, "score": 0.4}]
    arrays = tensors([([truth], found)] * 2, pixels=pixels, true_shapes=np.array([[20, 40, 3]] * 2))
    true_masks = np.zeros((2, 1, 40, 40), np.uint8)
    true_masks[..., 13:15, 25:30] = 1
    found_masks = np.broadcast_to(np.float32([[0], [0], [0], [1]]), (2, PADDED, 4, 1))
    arrays = (arrays[0], arrays[1]._replace(masks=found_masks), arrays[2]._replace(masks=true_masks))

    def model_fn(features, labels, mode):
        ops = metrics.eval_metric_ops(*features, CATEGORIES, metrics.Options(num_visualizations=3))
        return tf.estimator.EstimatorSpec(mode, loss=tf.constant(0.0), eval_metric_ops=ops)

    tf.estimator.Estimator(model_fn, str(tmp_path)).evaluate(lambda: batches(arrays).map(lambda *x: (x, 0)))
    (events,) = (tmp_path / "eval").glob("events*")
    pictures = {
        value.tag: np.asarray(Image.open(io.BytesIO(value.image.encoded_image_string)))
        for event in tf.train.summary_iterator(str(events))
        for value in event.summary.value
        if value.HasField("image")
    }
    assert list(pictures) == [f"Detections_Left_Groundtruth_Right/{i}/0" for i in (0, 1)]
    line = pictures["Detections_Left_Groundtruth_Right/1/0"][150].any(axis=1)
    for half, edges in ((line[:WIDTH], [50, 150]), (line[-WIDTH:], [300, 400])):
        np.testing.assert_allclose(np.flatnonzero(half)[[0, -1]], edges, atol=1)
    tinted = pictures["Detections_Left_Groundtruth_Right/1/0"][185].any(axis=1)
    assert tinted[[100, -WIDTH + 350, -WIDTH + 310]].tolist() == [True, True, False]


def test_an_unknown_metrics_set_is_refused():
    with pytest.raises(UsageError, match="Did you mean coco_detection_metrics"):
        metrics.Options(["coco_detection_metric"])


@given(st.integers(0, 1000))
def test_masks_reach_the_images_size_as_by_tensorflows_ops(seed):
    rng = np.random.default_rng(seed)
    mask, (height, width) = rng.random((7, 9), np.float32), rng.integers(2, 60, 2)
    box = np.sort(rng.uniform(-0.1, 1.1, (2, 2)), axis=0).astype(np.float32)
    image_in_box = (np.float32([[0, 0], [1, 1]]) - box[0]) / (box[1] - box[0])
    pasted = tf.image.crop_and_resize(mask[None, ..., None], image_in_box.reshape(1, 4), [0], [height, width])
    np.testing.assert_array_equal(
        instance_masks.pasted(mask, box.ravel(), height, width), pasted[0, ..., 0] > 0.5
    )
    stretched = tf.image.resize_nearest_neighbor(mask[None, ..., None], [height, width], align_corners=True)
    np.testing.assert_array_equal(instance_masks.stretched(mask, height, width), stretched[0, ..., 0])


@pytest.mark.parametrize(("columns", "expected"), [(30, [1, 1]), (19, [0.3, 1]), (10, [0, 0])])
def test_mask_metrics_go_by_the_masks_and_box_metrics_do_not(columns, expected):
    """The detection's box is exact, and its mask fills so many of 30 columns: 19 is an IoU of 0.63."""
    item = {"bbox": [100, 50, 200, 100], "category_id": 2, "iscrowd": 0, "difficult": 0, "score": 0.9}
    images, found, truth = tensors([([item], [item])], true_shapes=np.array([[HEIGHT // 2, WIDTH // 2, 3]]))
    true_masks = np.ones((1, 1, 200, 300), np.uint8)
    true_masks[..., : HEIGHT // 2, : WIDTH // 2] = 0  # The rest is padding.
    true_masks[..., 25:75, 50:150] = 1
    found = found._replace(masks=np.broadcast_to(np.float32(np.arange(30) < columns), (1, PADDED, 30, 30)))
    options = metrics.Options([metrics.COCO, metrics.COCO_MASKS])
    got = evaluate((images, found, truth._replace(masks=true_masks)), options)
    assert got[MAP] == 1
    assert [got[f"DetectionMasks_{name}"] for name in COCO_NAMES[:2]] == pytest.approx(expected)
    with pytest.raises(UsageError, match="load_instance_masks"):
        evaluate((images, found, truth), options)
