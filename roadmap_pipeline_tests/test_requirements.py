import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
ALLOWED = {each.name: each.specifier for each in map(Requirement, PROJECT["dependencies"])}


@pytest.mark.parametrize(
    ("name", "faulty", "sound"), [("statsmodels", "0.14.1", "0.14.2"), ("duckdb", "2.0.0", "2.0.1")]
)
def test_a_release_that_is_known_to_fail_is_not_allowed(name, faulty, sound):
    assert faulty not in ALLOWED[name]
    assert sound in ALLOWED[name]
