"""The single-shot detectors: SSD, and the FPN and PPN detectors built like it."""
