"""The report of `tf1-run --check`: each problem once, with its places, under its kind."""

import enum

from estimators.console import printable
from estimators.errors import first_few
from estimators.legacy.check import lookup, sources, used_names


class _Kind(enum.Enum):
    WILL_FAIL = "Will fail, if the program gets there:"
    GUARDED = "Missing, but guarded by a try or an if:"
    NOT_IN_TF1 = "Missing, and was not in TensorFlow 1.15 or Keras 2.2 either:"
    HANDLED = "Handled by the runner:"


_OLD_PROTO = "An old protoc wrote these files. Their messages are rebuilt as they are imported."


def check(path: str) -> int:
    """Prints the report, and returns the number of problems that will fail."""
    found: dict[_Kind, dict[str, dict[str, None]]] = {kind: {} for kind in _Kind}
    files = sources.read(path)
    for source in files:
        for kind, problem, line in _findings(source):
            found[kind].setdefault(problem, {})[f"{source.path}:{line}"] = None
    for kind, problems in found.items():
        if problems:
            print(kind.value)
        for problem, places in problems.items():
            print(f"  {printable(problem)}\n    {printable(first_few(places))}")
    count = len(found[_Kind.WILL_FAIL])
    print(f"{count} problem{'' if count == 1 else 's'} in {len(files)} file{'' if len(files) == 1 else 's'}.")
    return count


def _findings(source: sources.Source) -> list[tuple[_Kind, str, int]]:
    if source.tree is None:
        return [(_Kind.WILL_FAIL, source.error, source.error_line)]
    findings = [(_Kind.HANDLED, _OLD_PROTO, 1)] if source.is_old_proto else []
    for use in used_names.find(source.tree, lookup.starred_names):
        if (missing := lookup.missing_part(use.name)) is None:
            continue
        if f"{use.guarded_part}.".startswith(f"{missing.name}."):
            findings.append((_Kind.GUARDED, missing.explanation, use.line))
        elif lookup.was_missing_then(missing.name):
            findings.append((_Kind.NOT_IN_TF1, missing.explanation, use.line))
        else:
            findings.append((_Kind.WILL_FAIL, missing.explanation, use.line))
    return findings
