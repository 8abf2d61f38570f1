"""What `tf1-run` adds to the start of a program that only imports TensorFlow."""

import pathlib
import statistics
import tempfile

from benchmarks.measuring import run_python

REPEATS = 5


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        script = pathlib.Path(directory, "program.py")
        script.write_text("import tensorflow as tf\n")
        commands = ([str(script)], ["-m", "bin.run_legacy", str(script)])
        rounds = [[run_python(*command, quiet=True).seconds for command in commands] for _ in range(REPEATS)]
    plain, runner = map(statistics.median, zip(*rounds, strict=True))
    print(f"python: {plain:.1f} s; tf1-run: {runner:.1f} s; added: {runner - plain:+.1f} s")


if __name__ == "__main__":
    main()
