"""Turning published PyTorch weights, in safetensors form, into checkpoints of this project's networks."""
