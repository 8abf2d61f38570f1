"""Reading, checking and writing TFRecord files."""
