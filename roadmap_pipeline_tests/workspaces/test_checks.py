import pytest

from roadmap_pipeline.store.versions import Recipe
from roadmap_pipeline.workspaces.checks import CHECKS
from roadmap_pipeline.workspaces.plan import DatasetPlan
from roadmap_pipeline.workspaces.run import CheckFailedError
from roadmap_pipeline_tests.fleets import write_day

FAULTS = [
    ("row_accounting", "raw_traces", lambda fixes: fixes.iloc[1:], "rows read"),
    ("graph_validity", "nodes", lambda nodes: nodes.iloc[1:], "end at no node"),
    ("graph_validity", "nodes", lambda nodes: nodes.set_geometry(nodes.translate(0.001)), "do not reach"),
    ("graph_validity", "inferred_map", lambda edges: edges.assign(edge_id=1), "repeated edge ids"),
    ("graph_validity", "turns", lambda turns: turns.assign(to_forward=~turns["to_forward"]), "do not meet"),
    ("traces_matched", "matches", lambda matches: matches.assign(edge_id=None), "0% of the traces"),
    ("quality_holds", "matches", lambda matches: matches.assign(edge_id=None), "matches 0%"),
    ("quality_holds", "inferred_map", lambda edges: edges.iloc[:1], "the published one has"),
]


@pytest.mark.parametrize(("name", "table", "spoil", "message"), FAULTS)
def test_a_check_passes_the_real_result_and_fails_a_spoilt_one(workspace, name, table, spoil, message):
    check = next(check for check in CHECKS if check.name == name)
    dataset, tables = workspace.dataset("fleet"), workspace.tables("fleet")
    plan = DatasetPlan(dataset, workspace.stages)
    real = dataset.versions.get(check.stage, plan.state.published[check.stage])
    assert check.judge(plan, real).passed

    recipe = Recipe(stage=check.stage, code_version="spoilt", settings={}, rests_on={}, files={})
    spoilt = {each: tables[each] for each in real.tables} | {table: spoil(tables[table])}
    verdict = check.judge(plan, dataset.versions.write(recipe, spoilt, 0))
    assert not verdict.passed
    assert message in verdict.message


LONG_ROAD = [[(0, 0), (-15_000, 0)]]


def test_a_ninefold_map_is_held_and_removing_its_file_is_not(workspace):
    dataset, before = workspace.dataset("fleet"), workspace.tables("fleet")["inferred_map"].length.sum()
    bad = write_day(dataset.folder, 3, LONG_ROAD, trips=4, interval_s=5)
    with pytest.raises(CheckFailedError, match="quality_holds"):
        workspace.run("fleet")
    assert "quality_holds failed" in workspace.status("fleet").reason
    workspace.run("fleet", accept=True)
    assert workspace.tables("fleet")["inferred_map"].length.sum() > 4 * before

    bad.unlink()
    write_day(dataset.folder, 4)
    workspace.run("fleet")
    assert workspace.tables("fleet")["inferred_map"].length.sum() == pytest.approx(before, rel=0.1)


def test_a_bad_file_of_the_first_map_may_be_removed_but_not_most_of_the_fixes(workspace):
    folder = workspace.home / "data" / "first"
    good, bad = write_day(folder, 1, trips=60), write_day(folder, 2, [[(0, 0), (-4000, 0)]], trips=5)
    workspace.run("first")
    good.rename(workspace.home / good.name)
    write_day(folder, 3, [[(0, 0), (400, 0)]])
    bad.rename(workspace.home / bad.name)
    with pytest.raises(CheckFailedError):
        workspace.run("first", to="inferred_map")
    (workspace.home / good.name).rename(good)
    assert workspace.run("first", to="inferred_map")["inferred_map"] == "computed"
