"""A stand-in for a bucket: `ram://`, with the costs that TensorFlow's `gs://` reader would have."""

import collections
import uuid

import tensorflow as tf

WINDOW = 64 << 20  # What the real reader fetches for any read outside the bytes that it holds.


class Bucket:
    """Counts the requests and bytes of the reads that are made from Python. Ops in a graph are not seen."""

    def __init__(self, monkeypatch, window=WINDOW):
        self.root, self.window = f"ram://bucket-{uuid.uuid4().hex}", window
        self.downloads = collections.Counter()  # Path -> requests for its content.
        self.bytes = 0
        self.is_denied = False
        tf.io.gfile.makedirs(self.root)
        self._stat = tf.io.gfile.stat
        monkeypatch.setattr(tf.io.gfile.GFile, "read", self._counted_read(tf.io.gfile.GFile.read))
        iterate = self._counted_records(tf.compat.v1.io.tf_record_iterator)
        monkeypatch.setattr(tf.compat.v1.io, "tf_record_iterator", iterate)
        for name in ("stat", "exists", "listdir", "isdir"):
            monkeypatch.setattr(tf.io.gfile, name, self._guarded(getattr(tf.io.gfile, name), name))

    def write(self, name, content):
        path = f"{self.root}/{name}"
        tf.io.gfile.makedirs(path.rpartition("/")[0])
        with tf.io.gfile.GFile(path, "wb") as file:
            file.write(content)
        return path

    def open(self, path):
        """Returns a reader against which any reads of a file can be replayed."""
        return _Reader(self, path, self._stat(path).length)

    def _counted_read(self, read):
        def counted(file, n=-1):
            offset, data = file.tell(), read(file, n)
            if file.name.startswith(self.root):
                vars(file).setdefault("counted", self.open(file.name)).read(offset, len(data))
            return data

        return counted

    def _counted_records(self, iterate):
        def counted(path, options=None):
            reader, offset = self.open(path) if path.startswith(self.root) else None, 0
            if reader:
                reader.read(0, 1)
            for record in iterate(path, options):
                if reader:
                    reader.read(offset, len(record))
                offset += len(record)
                yield record

        return counted

    def _guarded(self, function, name):
        def guarded(path):
            if not (self.is_denied and str(path).startswith(self.root)):
                return function(path)
            if name == "isdir":  # TensorFlow turns every error of this one into False.
                return False
            raise tf.errors.PermissionDeniedError(None, None, f"HTTP response code 403 for {path}")

        return guarded


class _Reader:
    def __init__(self, bucket, path, size):
        self._bucket, self._path, self._size, self._held = bucket, path, size, range(0)

    def read(self, offset, length):
        end = min(offset + length, self._size)
        while offset < end:
            if offset not in self._held:
                self._held = range(offset, min(offset + self._bucket.window, self._size))
                self._bucket.downloads[self._path] += 1
                self._bucket.bytes += len(self._held)
            offset = self._held.stop
