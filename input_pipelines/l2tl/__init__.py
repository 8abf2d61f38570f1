"""The data sets, preprocessing and batches of Learning to Transfer Learn."""
