import ast

import pytest

from roadmap_pipeline.engine import code_versions
from roadmap_pipeline.engine.code_versions import PACKAGE, code_version, library_versions, reached_files
from roadmap_pipeline.engine.plan import stage_modules
from roadmap_pipeline.engine.stages import STAGE_BY_NAME, STAGES

SOURCES = {
    "step/__init__.py": "",
    "step/main.py": "def run():\n    from roadmap_pipeline.tools import (\n        near,\n    )\n",
    "step/page.html": "<p>",
    "step/models/fitted.json": "{}",
    "tools/__init__.py": "",
    "tools/near.py": 'READERS = {"far": "roadmap_pipeline.tools.far:read"}\n',
    "tools/far.py": "LIMIT_M = 3\n",
    "tools/unused.py": "LIMIT_M = 3\n",
}


@pytest.mark.parametrize("edited", SOURCES)
def test_the_version_follows_the_files_reached_and_no_others(tmp_path, edited):
    versions = []
    for package in (tmp_path / "before", tmp_path / "after"):
        for name, source in SOURCES.items():
            (package / name).parent.mkdir(parents=True, exist_ok=True)
            (package / name).write_text(
                source + "\nEDITED = 1" * (name == edited and package.name == "after")
            )
        versions.append(code_version(["roadmap_pipeline.step.main"], package))
    assert (versions[0] == versions[1]) == (edited == "tools/unused.py")


def test_comments_docstrings_and_layout_change_no_version(tmp_path):
    plain = "LIMIT_M = 3\ndef run(a, b):\n    return 'x'\n"
    told = '''"""A step."""\nLIMIT_M = 3  # metres\n"""See roadmap_pipeline.other."""\n\n
def run(\n    a,\n    b,\n):\n    """Runs."""\n    return "x"\n'''
    versions = []
    for number, source in enumerate([plain, told, plain.replace("x", "y")]):
        (package := tmp_path / str(number)).mkdir()
        (package / "step.py").write_text(source)
        (package / "other.py").touch()
        versions.append(code_version(["roadmap_pipeline.step"], package))
    assert versions[0] == versions[1] != versions[2]


def test_an_upgraded_library_makes_stale_the_stages_that_use_it(workspace, monkeypatch):
    installed = code_versions._installed
    monkeypatch.setattr(
        code_versions, "_installed", lambda name: "99" if name == "numba" else installed(name)
    )
    reasons = workspace.status("fleet").stages["inferred_map"].reasons
    assert reasons[0] == f"numba changed from {installed('numba')} to 99"
    assert "jenkspy" not in library_versions(stage_modules(STAGE_BY_NAME["inferred_map"]))


def test_no_module_imports_in_a_way_that_the_version_would_miss():
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            assert not (isinstance(node, ast.ImportFrom) and node.level), f"{path} has a relative import"
            assert not isinstance(node, ast.Constant) or not str(node.value).endswith(
                tuple(f"roadmap_pipeline.{each.name}." for each in PACKAGE.iterdir())
            ), f"{path} builds a module's name"


def test_some_stage_reaches_every_algorithm():
    reached = set().union(*(reached_files(stage_modules(stage)) for stage in STAGES))
    files = {
        path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*") if path.suffix in (".py", ".js")
    }
    algorithms = {
        name for name in files if name.startswith(("strokes/", "mapping/", "lanes/", "outputs/report/page/"))
    }
    assert algorithms - reached <= {"lanes/summary.py"}  # it describes a result, and makes no table


def test_a_change_to_the_outputs_does_not_recompute_the_map():
    reached = reached_files(stage_modules(STAGE_BY_NAME["inferred_map"]))
    assert not [name for name in reached if name.startswith(("outputs/", "store/", "cli/"))]
