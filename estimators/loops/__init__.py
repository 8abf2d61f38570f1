"""The loops that train, evaluate, predict and export."""
