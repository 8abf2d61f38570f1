"""Runs a program that was written for TensorFlow 1, unchanged, on the TensorFlow that is installed.

    tf1-run script.py [arguments]
    tf1-run -m package.module [arguments]
    tf1-run --check PATH

`python -m bin.run_legacy` is the same command.
"""

import argparse
import contextlib
import json
import os
import sys
from collections.abc import Iterator, Sequence

_OUR_ROOT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_OPTIONS_WITH_VALUES = ("--check", "--num_replicas", "--tf1_packages", "--tf2_packages")
_DETECTION_HELPERS = {
    "dataset_tools": ("tf_record_creation_util",),
    "protos": ("pipeline_pb2", "string_int_label_map_pb2"),
    "utils": ("config_util", "dataset_util", "label_map_util", "ops", "visualization_utils"),
}
_STAND_INS = {
    f"object_detection.{name}": f"model_fns.object_detection.{name}"
    for name in ("model_lib", "model_hparams")
} | {
    f"object_detection.{folder}.{name}": f"model_fns.object_detection.api.{name}"
    for folder, names in _DETECTION_HELPERS.items()
    for name in names
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = _parser()
    ours, program = _split(list(sys.argv[1:] if argv is None else argv))
    options = parser.parse_args(ours)
    if (options.check is None) == (not program or program == ["-m"]):
        parser.error("give a script, or -m and a module, or --check and a path")
    if options.num_replicas is not None and (options.num_replicas < 1 or os.environ.get("TF_CONFIG")):
        parser.error("--num_replicas must be at least 1, and cannot be combined with TF_CONFIG")

    if program[:1] == ["-m"]:  # It gets TF1 even if it is installed.
        options.tf1_packages += "," + program[1].partition(".")[0]

    with _our_packages_first():
        import estimators
        from estimators.legacy import advice, import_hooks, launch

        _start(options)
    if options.check is not None:
        from estimators.legacy.check import report

        estimators.run_command(lambda: sys.exit(1 if report.check(os.path.expanduser(options.check)) else 0))
    import_hooks.after_import("numpy", advice.announce_numpy_2)
    _hand_on_to_children(options)
    if program[0] == "-m":
        launch.run_module(program[1], program[2:])
    elif os.access(program[0], os.R_OK):
        launch.run_script(program[0], program[1:])
    else:
        parser.exit(2, f"error: Cannot open {program[0]}. Give the path of a Python script, or use -m.\n")


def start_in_child() -> None:
    """Puts this process under the runner, with its parent's options. `child_startup` calls it."""
    if _is_our_own_command():
        return
    options = argparse.Namespace(**json.loads(os.environ["TF1_RUN_OPTIONS"]))
    if "--multiprocessing-fork" in sys.argv:
        options.tf1_packages += ",__mp_main__"  # The name under which a worker imports the main module.
    with _our_packages_first():
        _start(options)


def _start(options: argparse.Namespace) -> None:
    import estimators
    from estimators.legacy import runner, tracebacks
    from estimators.legacy.options import Options

    estimators.tune(not options.notune, xla=options.xla, tiled_convolutions=options.tiled_convolutions)
    tracebacks.apply()
    runner.start(
        Options(
            num_replicas=options.num_replicas,
            tf1_packages=frozenset(options.tf1_packages.split(",")),
            tf2_packages=frozenset(options.tf2_packages.split(",")),
            current_keras=options.current_keras,
            stand_ins=_STAND_INS,
        )
    )


@contextlib.contextmanager
def _our_packages_first() -> Iterator[None]:
    """Under `python -m`, an `estimators.py` in the user's folder would be found before ours."""
    sys.path.insert(0, _OUR_ROOT)
    try:
        yield
    finally:
        del sys.path[0]


def _hand_on_to_children(options: argparse.Namespace) -> None:
    search_path = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    startup = os.path.join(_OUR_ROOT, "bin", "child_startup")
    os.environ.update(
        PYTHONPATH=os.pathsep.join(dict.fromkeys([startup, *filter(None, search_path)])),
        TF1_RUN_ENVIRONMENT=f"{sys.prefix} {sys.version}",
        TF1_RUN_OPTIONS=json.dumps(vars(options)),
    )


def _is_our_own_command() -> bool:
    """Another `tf1-run` has options of its own, and our other commands are no TF1 programs."""
    program = sys.orig_argv[-len(sys.argv)]  # A script's path, or the name that follows -m.
    package, _, module = program.partition(".")
    is_our_module = package == "bin" and os.path.isfile(os.path.join(_OUR_ROOT, "bin", f"{module}.py"))
    return is_our_module or os.path.basename(program) in ("tf1-run", "tf1-estimators")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "tf1-run",
        usage="%(prog)s [options] (script.py | -m module) [arguments]",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument(
        "--check",
        metavar="PATH",
        help="run nothing; list the missing names in a folder, or in a script and what it imports",
    )
    parser.add_argument(
        "--num_replicas",
        type=int,
        metavar="N",
        help="train on N GPUs, or N parts of the CPU, even if the program asks for a TPU",
    )
    parser.add_argument(
        "--tf1_packages", default="", metavar="A,B", help="installed packages that get TF1 too"
    )
    parser.add_argument(
        "--current_keras",
        action="store_true",
        help="give keras and tf.keras today's Keras 2, with its variable names, as release 0.1.0 did",
    )
    parser.add_argument("--notune", action="store_true", help="use plain TensorFlow kernels, without oneDNN")
    parser.add_argument(
        "--tiled_convolutions",
        action="store_true",
        help="use Winograd and Fourier convolutions on a CPU; they are faster, but do not keep exact zeros",
    )
    parser.add_argument("--xla", action="store_true", help="let XLA compile the program's graphs")
    parser.add_argument("--tf2_packages", default="", metavar="A,B", help="packages that keep TF2")
    return parser


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Returns our options, and the program with its own. Everything after the program's name is its own."""
    position = 0
    while position < len(arguments) and arguments[position].startswith("-") and arguments[position] != "-m":
        position += 2 if arguments[position] in _OPTIONS_WITH_VALUES else 1
    return arguments[:position], arguments[position:]


if __name__ == "__main__":
    main()
