"""Running one program on several devices or machines, and checking it for a TPU."""
