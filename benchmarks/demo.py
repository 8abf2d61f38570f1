"""The time and memory of the demo."""

import tempfile

from benchmarks.measuring import run_python


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        print(run_python("-m", "bin.demo", f"--output_dir={directory}"))


if __name__ == "__main__":
    main()
