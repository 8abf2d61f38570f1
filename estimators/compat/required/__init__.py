"""The patches that Estimator and tf-slim need. `install` applies all of them."""
