import ast
import re
import tomllib
from dataclasses import replace

import pandas as pd
import pytest

import roadmap_pipeline as api
from roadmap_pipeline.engine.code_versions import PACKAGE
from roadmap_pipeline.engine.execution import TableSubset, compute
from roadmap_pipeline.engine.stage import just_before
from roadmap_pipeline.engine.stages import STAGE_BY_NAME, STAGES
from roadmap_pipeline_tests.fleets import STAGE_NAMES, define_fleet


def copy_all(tables, _settings, **arguments):
    return dict(tables)


def test_every_table_has_one_writer_that_comes_before_its_readers():
    written = set()
    for stage in STAGES:
        assert stage.name in stage.writes
        assert stage.all_reads <= written
        assert written.isdisjoint(stage.writes)
        written.update(stage.writes)


def test_the_order_of_stages_follows_from_their_tables():
    before = {stage.name: [each.name for each in just_before(STAGES, stage)] for stage in STAGES}
    assert before["changes"] == before["lane_tables"] == ["inferred_map"]
    assert before["report"] == ["evaluation_metrics", "changes", "exports"]


def test_a_stage_gets_and_makes_only_the_tables_that_it_declares():
    tables = dict.fromkeys("abc", pd.DataFrame())
    stage = replace(STAGE_BY_NAME["exports"], function=f"{__name__}:copy_all", reads=("a", "b", "absent"))
    assert list(compute(replace(stage, writes=("a", "b")), tables, None, {})) == ["a", "b"]
    with pytest.raises(ValueError, match=r"wrote \['b'\]"):
        compute(replace(stage, writes=("a",)), tables, None, {})


def test_no_stage_looks_for_a_table_that_its_declaration_hides(tmp_path, monkeypatch):
    """Much code asks whether a table is there, and would silently go on without it."""
    hidden = set()

    def spy_on(method):
        def spy(subset, name):
            if name not in subset._names and name in subset._tables:
                hidden.add(name)
            return method(subset, name)

        monkeypatch.setattr(TableSubset, method.__name__, spy)

    spy_on(TableSubset.__contains__)
    spy_on(TableSubset.__getitem__)
    define_fleet(tmp_path)
    api.workspace(tmp_path).run("fleet")
    assert not hidden


def strings_in(path):
    """Every string of a module but its docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_bytes())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    return [str(node.value) for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]


@pytest.mark.parametrize("module", ["run", "plan", "execution", "stage", "parsed", "tile_cache", "workers"])
def test_the_runner_knows_no_stage_by_name(module):
    assert not set(strings_in(PACKAGE / "engine" / f"{module}.py")) & set(STAGE_NAMES)


def test_no_upward_import_hides_in_a_string():
    contracts = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text())["tool"]["importlinter"]
    layers = contracts["contracts"][0]["layers"]
    depth = {name.strip("( )"): number for number, layer in enumerate(layers) for name in layer.split("|")}
    for path in PACKAGE.rglob("*.py"):
        own = depth.get(path.relative_to(PACKAGE).parts[0].removesuffix(".py"), -1)
        named = re.findall(rf"{PACKAGE.name}\.(\w+)", " ".join(strings_in(path)))
        assert all(depth[name] >= own for name in named), f"{path} names one of {named}"
