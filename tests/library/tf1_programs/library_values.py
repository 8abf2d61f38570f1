"""Prints, as JSON, what the libraries around TensorFlow give for the calls that TF1 programs make.

tests/golden/libraries.json is its output on Python 3.7, NumPy 1.18.5, SciPy 1.1.0, Pillow 6.2.2, h5py 2.10,
protobuf 3.20 and PyYAML 5.4.1. It imports no TensorFlow.
"""

import array
import base64
import collections
import fractions
import inspect
import io
import json
import math
import os
import pickle
import random
import tempfile
import threading
import warnings
import zlib
from xml.etree import ElementTree

import h5py
import numpy as np
import scipy
import scipy.integrate
import scipy.linalg
import scipy.ndimage
import scipy.signal
import scipy.sparse
import scipy.stats
import yaml
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, SourceCodeInfo
from numpy.lib.function_base import average
from PIL import Image, ImageDraw, ImageFont
from scipy import misc
from scipy.misc.pilutil import imread
from scipy.sparse.linalg.eigen.arpack import eigsh
from scipy.sparse.linalg.eigen.arpack.arpack import ArpackNoConvergence

RANDOM = np.random.RandomState(0)
GREY, COLOUR = RANDOM.randn(37, 29), RANDOM.randn(37, 29, 3).astype("f")
BYTES = RANDOM.randint(20, 200, (37, 29, 3)).astype("uint8")
RAGGED = [[1], [2, 3], [4, 5, 6]]


def saved(pixels):
    file = io.BytesIO()
    if isinstance(pixels, Image.Image):
        pixels.save(file, "png")
    else:
        misc.imsave(file, pixels, "png")
    file.seek(0)
    return file


def reloaded(values):
    file = io.BytesIO()
    np.save(file, values)
    file.seek(0)
    return np.load(file, allow_pickle=True)


def drawn(action):
    image = Image.new("L", (40, 20))
    action(ImageDraw.Draw(image))
    return np.array(image)


def with_item(*arguments):
    values = np.zeros((2, 2))
    values.itemset(*arguments)
    return values


def hdf5_values():
    with h5py.File(io.BytesIO(), "w") as file:
        file["numbers"], file["text"] = [1.0, 2.0], "text"
        return file["numbers"].value, file["text"].value


def shuffled(function, *arguments):
    np.random.seed(1)
    return function(RAGGED, *arguments)


def assigned(value):
    values = np.zeros(2)
    values[0] = value
    return values


def seeded(seed, draw, *arguments):
    random.seed(seed)
    return draw(*arguments)


def updated_sparse():
    matrix = scipy.sparse.dok_matrix((2, 2))
    matrix._update({(0, 1): 3.0})
    return matrix.toarray()


def hdf5_without_a_mode():
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "new.h5")
        for name in "ab":
            with h5py.File(path) as file:
                file[name] = 1
        with h5py.File(path, "r"), h5py.File(path) as file:
            return [list(file), file.mode]


def loaded_source():
    import imp

    with tempfile.NamedTemporaryFile("w", suffix=".cfg") as file:
        print("rate = 0.5", file=file, flush=True)
        return [imp.load_source("settings", file.name).rate, __import__("settings").rate]


def booleans_in_integer_fields():
    location = SourceCodeInfo.Location(span=[7], path=[2, True])
    location.path.extend([3, False])
    location.path.extend(np.array([True]))
    location.path.append(True)
    field = FieldDescriptorProto(number=True, options={"lazy": True})
    return [list(location.span), list(location.path), field.number, field.options.lazy]


CASES = {
    "bytescale": lambda: [misc.bytescale(x) for x in (GREY, COLOUR, BYTES, BYTES.astype("i2"), np.ones(3))],
    "bytescale with limits": lambda: misc.bytescale(COLOUR, -1, np.float64(1.5), 200, 10),
    "bytescale with wrong limits": lambda: misc.bytescale(GREY, 1, 0),
    "imsave and imread": lambda: [misc.imread(saved(x)) for x in (GREY, COLOUR, BYTES, BYTES[..., [0] * 4])],
    "imsave of one channel": lambda: saved(COLOUR[..., :1]),
    "imread as RGB": lambda: scipy.ndimage.imread(saved(GREY), mode="RGB"),
    "imread flattened": lambda: imread(saved(BYTES), flatten=True).round(2),
    "imread of a palette": lambda: scipy.misc.imread(
        saved(misc.toimage(GREY, pal=BYTES.reshape(-1, 3)[:256]))
    ),
    "imread of one bit": lambda: misc.imread(saved(Image.frombytes("1", (8, 2), b"\x0f\xa1"))),
    "imread of 16 bits": lambda: misc.imread(saved(Image.fromarray(np.array([[1, 60000]], "u2")))),
    "imresize by size": lambda: [misc.imresize(COLOUR, size) for size in (50, 1.5, (9, 40), [8, 8, 3])],
    "imresize by method": lambda: [
        misc.imresize(BYTES, (20, 50), m) for m in ("nearest", "cubic", "lanczos")
    ],
    "imresize with alpha": lambda: misc.imresize(BYTES[..., [0, 1, 2, 1]], (9, 40)),
    "imresize of floats": lambda: misc.imresize(GREY, (9, 9), mode="F").round(3),
    "imresize of three rows": lambda: misc.imresize(BYTES[:3], (4, 4)),
    "imrotate": lambda: [misc.imrotate(BYTES, 25, method) for method in ("nearest", "bilinear", "bicubic")],
    "imfilter": lambda: [misc.imfilter(BYTES, name) for name in ("find_edges", "edge_enhance_more")],
    "toimage": lambda: [np.array(misc.toimage(GREY, cmin=-4, cmax=4, mode=mode)) for mode in "LPFI"],
    "toimage of channels first": lambda: np.array(misc.toimage(COLOUR.transpose(2, 0, 1), high=100)),
    "scipy.misc's mathematics": lambda: [
        misc.comb(5, 2),
        float(misc.factorial(4)),
        misc.logsumexp([1.0, 2.0]),
    ],
    "scipy's NumPy names": lambda: [
        scipy.zeros(2),
        scipy.pi,
        str(complex(scipy.sqrt(-4))),
        scipy.rand(2).shape,
    ],
    "windows": lambda: [scipy.signal.hann(4), scipy.signal.hanning(4, False), scipy.signal.gaussian(3, 1)],
    "integrals": lambda: [scipy.integrate.trapz([1, 2, 4]), scipy.integrate.cumtrapz([1, 2, 4])],
    "arpack": lambda: [eigsh(np.diag([1.0, 2, 5]), 1)[0], ArpackNoConvergence.__name__],
    "sparse matrices": lambda: [scipy.sparse.csr_matrix([[1, 2]]).A, scipy.sparse.coo_matrix([[1, 2]]).H.A],
    "NumPy's aliases": lambda: [np.product([2, 3]), np.int is int, np.float_ is np.float64, str(np.NaN)],
    "cast and loads": lambda: [np.cast["float32"]([1, 2]), np.loads(pickle.dumps(3)), np.msort([2, 1])],
    "strings of bytes": lambda: np.fromstring(np.arange(3.0).tostring()),
    "array methods": lambda: [BYTES.ptp(), np.ones(1, "<u2").newbyteorder().tolist()],
    "itemset": lambda: [with_item(3, 1), with_item((0, 1), 2), with_item(1, 0, 3)],
    "ragged": lambda: [np.array(RAGGED), np.asarray(RAGGED), np.shape(RAGGED), reloaded(RAGGED)],
    "ragged rows": lambda: np.array([(np.zeros(2), 1, True), (np.ones(2), 0, False)]),
    "ragged, joined": lambda: [np.concatenate([RAGGED, RAGGED]), np.delete(RAGGED, 0)],
    "ragged, drawn": lambda: [shuffled(np.random.permutation), shuffled(np.random.choice, 2)],
    "ragged numbers": lambda: np.array(RAGGED, dtype="f"),
    "copy=False": lambda: np.array([1.0], dtype="f", copy=False),
    "generators": lambda: [np.sum(n for n in range(4)), np.vstack(map(np.ones, [2, 2]))],
    "old keywords": lambda: [
        np.unravel_index(3, dims=(2, 2)),
        np.reshape([1, 2], newshape=(2, 1)),
        np.percentile([1, 2], 40, interpolation="lower"),
    ],
    "Pillow's constants": lambda: [int(Image.ANTIALIAS), int(Image.CUBIC), int(Image.LINEAR)],
    "getsize": lambda: [ImageFont.load_default().getsize(text) for text in ("a", "cat: 90%")],
    "textsize": lambda: [ImageDraw.Draw(Image.new("L", (1, 1))).textsize(text) for text in ("ab", "a\nbcd")],
    "text": lambda: drawn(lambda draw: draw.text((1, 1), "cat 9%", 255)),
    "reversed rectangle": lambda: drawn(lambda draw: draw.rectangle([(30, 15), (5, 2)], fill=255)),
    "h5py": hdf5_values,
    "yaml": lambda: [yaml.load("a: !!python/tuple [1, 2]"), list(yaml.load_all("1\n---\n2"))],
    "one element as a number": lambda: [
        float(np.array([True])),
        int(np.array([[2.5]])),
        float(np.matrix([[4]])),
        str(complex(np.ones(1))),
        "%.1f %d" % (np.ones(1), np.ones((1, 1))),
        math.sqrt(np.array([4.0])),
        assigned(np.array([3.0])),
    ],
    "two elements as a number": lambda: float(np.ones(2)),
    "printed numbers": lambda: str([np.float32(1.5), (np.int64(2), np.bool_(True))]),
    "ragged, reshaped": lambda: [
        np.size(RAGGED),
        np.reshape(RAGGED, (3, 1)),
        np.hstack([RAGGED, RAGGED]),
        np.take(RAGGED, [1]),
    ],
    "NumPy's modules": lambda: [np.math.sqrt(4), average([1, 2]), np.histogram([1, 2, 2], 2, normed=True)[0]],
    "mode": lambda: [tuple(scipy.stats.mode([[1, 2], [1, 3]], axis)) for axis in (0, 1, None)],
    "eigvals": lambda: scipy.linalg.eigh(np.diag([3.0, 1, 2]), eigvals=(1, 2))[0],
    "dok_matrix": updated_sparse,
    "PNG of int32": lambda: misc.imread(saved(Image.fromarray(np.array([[-1, 300, 70000]], "i4")))),
    "h5py without a mode": hdf5_without_a_mode,
    "random": lambda: [
        seeded(1, random.sample, {1, 2, 3, 4}, 2),
        seeded(np.int64(5), random.random),
        seeded(np.int64(-5), random.random),
        seeded(1, random.randint, 0, 1e3),
    ],
    "old arguments": lambda: [json.loads("1", encoding="utf-8"), math.factorial(3.0)],
    "factorial of a fraction": lambda: outcome(lambda: math.factorial(2.5)) in ("TypeError", "ValueError"),
    "protobuf": booleans_in_integer_fields,
    "imp": loaded_source,
    "Python's library": lambda: [
        isinstance({}, collections.Mapping),
        inspect.getargspec(lambda a, b=1, **c: 0),
        [fractions.gcd(4, 6), fractions.gcd(4, -6)],
        base64.decodestring(base64.encodestring(array.array("b", [65]).tostring())).decode(),
        threading.current_thread().isAlive(),
        [child.tag for child in ElementTree.fromstring("<a><b/><c/></a>").getchildren()],
    ],
}


def plain(value):
    """Small arrays become lists, and large ones a checksum."""
    if isinstance(value, np.ndarray):
        content = zlib.crc32(value.tobytes()) if value.size > 20 else plain(value.tolist())
        return {"dtype": value.dtype.name, "shape": value.shape, "content": content}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return round(value, 9) if isinstance(value, float) else value


def outcome(case):
    try:
        return plain(case())
    except Exception as error:
        return type(error).__name__


warnings.simplefilter("ignore")
print(
    "{\n" + ",\n".join(f" {json.dumps(name)}: {json.dumps(outcome(CASES[name]))}" for name in CASES) + "\n}"
)
