"""Writing small programs, and running them under `tf1-run`."""

import textwrap

from tests.support import processes

PROGRAMS = processes.ROOT / "tests" / "library" / "tf1_programs"
RUNNER = ("-m", "bin.run_legacy")


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text))


def tf1_run(*arguments, **options):
    result = processes.python(*RUNNER, *arguments, **options)
    assert result.returncode == 0, result.stderr
    return result
