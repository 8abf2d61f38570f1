"""A folder that `tf1-run` puts on PYTHONPATH, so that Python runs its `sitecustomize.py` in each child."""
