import pytest

from roadmap_pipeline.store.versions import Recipe
from roadmap_pipeline.workspaces.checks import CHECKS
from roadmap_pipeline.workspaces.plan import DatasetPlan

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
