"""`tf.contrib.seq2seq`: decoders, their helpers, attention and beam search.

Programs subclass these classes, so attributes such as `_cell` and `_keys` keep their TensorFlow 1.15 names.
"""
