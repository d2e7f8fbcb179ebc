"""Imports point one way, as docs/architecture.md says."""

import ast
from pathlib import Path

import perspray

ROOT = Path(perspray.__file__).parent
# Each may import those before it, and no other.
ORDER = [
    *("errors", "extras", "console", "display", "settings", "demo", "experiment", "training", "corpus"),
    *("perspectives", "ensembles", "auditing", "study", "runs", "tracking", "distributed", "model", "serving"),
    *("review", "report", "pipeline", "api", "cli", "sweep", "__main__", "__init__"),
]


def imports():
    """(the part of perspray that imports, the dotted name that it imports), also within functions."""
    for path in ROOT.rglob("*.py"):
        part = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((part, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                yield from ((part, f"{node.module}.{alias.name}") for alias in node.names)


def test_no_part_imports_a_later_one():
    own = {(part, name.split(".")[1]) for part, name in imports() if name.startswith("perspray.")}
    assert len(own) > 50
    assert {(part, other) for part, other in own if ORDER.index(other) > ORDER.index(part)} == set()


def test_only_distributed_imports_ray_and_only_the_pipeline_imports_that():
    assert {part for part, name in imports() if name.split(".")[0] == "ray"} == {"distributed"}
    assert {part for part, name in imports() if name.startswith("perspray.distributed")} == {"distributed", "pipeline"}


def test_training_needs_no_other_part():
    own = {name.split(".")[1] for part, name in imports() if part == "training" and name.startswith("perspray.")}
    assert own == {"training"}
