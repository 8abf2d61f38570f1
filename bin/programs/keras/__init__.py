"""What `estimator_gpus` runs."""
