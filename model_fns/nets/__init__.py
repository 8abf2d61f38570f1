"""Bare networks, with the variable names of their published checkpoints."""
