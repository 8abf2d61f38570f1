"""What `keras.preprocessing.sequence` adds to Keras-Preprocessing."""

from keras_preprocessing import sequence

from estimators.compat.keras_legacy.api.data_utils import Sequence


class TimeseriesGenerator(sequence.TimeseriesGenerator, Sequence):
    pass
