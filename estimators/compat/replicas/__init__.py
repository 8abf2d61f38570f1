"""Running an unchanged `model_fn` as several replicas off a TPU, with the meaning that a TPU gives it."""
