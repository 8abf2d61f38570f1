"""Measurements of speed, memory and quality. Run each as `python -m benchmarks.NAME` on a quiet machine."""
