"""Puts the CPU's tensors on Linux's transparent huge pages, which saves a tenth of a large model's step.

Many systems give those only to memory that asks for them, and TensorFlow's allocator does not ask. So we have
its pool take one large region, and ask for that. A page of the region costs no memory until it is used.
"""

import contextlib
import ctypes
import functools
import mmap
import os
import pathlib

import psutil
import tensorflow.compat.v1 as tf

from estimators.tuning import host_memory

_POLICY = pathlib.Path("/sys/kernel/mm/transparent_hugepage/enabled")
_OVERCOMMIT = pathlib.Path("/proc/sys/vm/overcommit_memory")
_MAPPINGS = pathlib.Path("/proc/self/maps")
_LARGEST_REGION_BYTES = 16 << 30


@functools.cache
def ask_for_the_pool() -> None:
    """Call it before the model's tensors are allocated. Where it would not help, it does nothing."""
    with contextlib.suppress(OSError, tf.errors.ResourceExhaustedError):
        if _is_useful():
            size = _region_bytes()
            before = _private_regions()
            _grow_pool(size)
            for region in _private_regions() - before:
                if len(region) >= size:
                    start, length = ctypes.c_void_p(region.start), ctypes.c_size_t(len(region))
                    ctypes.CDLL(None).madvise(start, length, mmap.MADV_HUGEPAGE)


def _region_bytes() -> int:
    """The pool rounds a region up to a power of two, and fills a table of a 32nd of its size."""
    pool_limit = int(os.environ.get("TF_CPU_BFC_MEM_LIMIT_IN_MB", 1 << 16)) << 20
    share = min(host_memory.usable_bytes(), pool_limit) // 8
    return min(1 << share.bit_length() - 1, _LARGEST_REGION_BYTES)


def _is_useful() -> bool:
    if "[madvise]" not in _POLICY.read_text():
        return False
    # Under either limit, unused addresses would count as memory.
    limits = (psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA))
    is_limited = set(limits) != {psutil.RLIM_INFINITY} or _OVERCOMMIT.read_text().strip() == "2"
    return not is_limited and os.environ.get("TF_CPU_ALLOCATOR_USE_BFC") == "true"


def _grow_pool(size: int) -> None:
    with tf.Session(graph=tf.Graph(), config=tf.ConfigProto(device_count={"GPU": 0})) as session:
        # Fed, so that no optimizer computes the tensor. It is neither filled nor fetched.
        shape = tf.placeholder(tf.int32, [2])
        session.run(tf.raw_ops.Empty(shape=shape, dtype=tf.float32).op, {shape: [size >> 12, 1 << 10]})


def _private_regions() -> set[range]:
    """Returns the addresses of this process's writable memory that belongs to no file."""
    rows = [line.split() for line in _MAPPINGS.read_bytes().splitlines()]
    spans = [row[0].split(b"-") for row in rows if row[1] == b"rw-p" and len(row) == 5]
    return {range(int(start, 16), int(end, 16)) for start, end in spans}
