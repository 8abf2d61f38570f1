"""Finding and reading image files, and data sets of labelled images."""
