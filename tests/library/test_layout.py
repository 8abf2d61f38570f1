"""The packages' dependencies and the public surface."""

import ast
import graphlib
import re

import pytest

import estimators
from tests.support import processes

MAY_IMPORT = {
    "estimators": set(),
    "params": {"estimators"},
    "input_pipelines": {"estimators", "params"},
    "model_fns": {"estimators", "params"},
    "bin": {"estimators", "params", "input_pipelines", "model_fns"},
}


def imports_in(package):
    for path in (processes.ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield path, node.module


def module_name(path):
    return ".".join(path.relative_to(processes.ROOT).with_suffix("").parts).removesuffix(".__init__")


def modules_imported_by(node, modules):
    """Yields our modules that this code imports, in a function too. Imports for type hints never run."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names if alias.name in modules)
    elif isinstance(node, ast.ImportFrom) and node.module in modules:
        names = (f"{node.module}.{alias.name}" for alias in node.names)
        yield from (name if name in modules else node.module for name in names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")):
        for child in ast.iter_child_nodes(node):
            yield from modules_imported_by(child, modules)


def test_the_imports_have_no_cycle():
    modules = {
        module_name(path): path for name in MAY_IMPORT for path in (processes.ROOT / name).rglob("*.py")
    }
    imports = {
        name: set(modules_imported_by(ast.parse(path.read_text()), modules)) - {name}
        for name, path in modules.items()
    }
    assert "estimators.files" in imports["estimators.loops.lock"]
    graphlib.TopologicalSorter(imports).prepare()  # Its CycleError names the modules.


def test_the_library_keeps_its_modules_in_folders():
    assert len(list((processes.ROOT / "estimators").glob("*.py"))) <= 10


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_point_one_way(package):
    forbidden = MAY_IMPORT.keys() - MAY_IMPORT[package] - {package}
    found = {(path.name, name) for path, name in imports_in(package) if name.split(".")[0] in forbidden}
    assert found <= {("model_lib.py", "input_pipelines.detection")}  # It joins a model to its inputs.


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_only_compat_imports_private_modules(package):
    private = re.compile(r"tensorflow\.(python|core)|tensorflow_estimator|tf_keras\.src")
    assert not [
        path for path, name in imports_in(package) if private.match(name) and "compat" not in path.parts
    ]


def test_a_pipeline_with_its_own_params_and_model_fns_can_use_the_library(tmp_path):
    for name in ("params", "model_fns", "input_pipelines", "bin"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('the user\\'s own file')")
    code = (
        f"from tests.support import tiny_program; print(tiny_program.train({str(tmp_path / 'model')!r}, 2))"
    )
    assert processes.run_code(code, cwd=tmp_path) == "2\n"


def test_every_public_name_exists_and_is_documented():
    manual = (processes.ROOT / "docs" / "library.md").read_text()
    for name in estimators.__all__:
        assert getattr(estimators, name) is not None
        assert re.search(rf"`{name}\b", manual), name
