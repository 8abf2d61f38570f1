"""Puts a Python process that a program under `tf1-run` has started under the runner too.

Any Python on the machine may run this file, so it has no new syntax, and acts only in our own environment.
"""

import os
import sys

_folder = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _folder]

# This file hides the environment's own `sitecustomize`, if there is one.
_this_module = sys.modules.pop("sitecustomize")
try:
    import sitecustomize  # noqa: F401
except ImportError:
    sys.modules["sitecustomize"] = _this_module

if os.environ.get("TF1_RUN_ENVIRONMENT") == sys.prefix + " " + sys.version:
    sys.path.insert(0, os.path.dirname(os.path.dirname(_folder)))
    from bin import run_legacy

    del sys.path[0]
    run_legacy.start_in_child()
