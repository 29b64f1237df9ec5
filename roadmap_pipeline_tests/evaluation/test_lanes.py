import json
import subprocess
import sys

import pandas as pd
import pytest

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.evaluation.lanes import evaluate_lanes
from roadmap_pipeline.simulation.drone import write_labels
from roadmap_pipeline_tests.lanes.scenes import drone_line, flight, flown, tables_of, with_lanes

HEADER = "trace_id,time_s,side\n"


def scores_of(tables, labels, **options):
    return evaluate_lanes(tables, labels, **options)["evaluation_metrics"].set_index("metric")["value"]


def found(*changes):
    table = pd.DataFrame(changes, columns=["trace_id", "time_s", "side"])
    return {"lane_changes": table, "traces": pd.DataFrame({"trace_id": ["007", "b", "c", "d", "NA", "f"]})}


def test_the_confusion_matrix_pairs_changes_one_to_one_and_excuses_unsure_ones(tmp_path):
    (tmp_path / "c.csv").write_text(HEADER + "007,10,left\nb,10, Right\nc,10,unsure\nNA,5,left\n")
    tables = found(
        ("007", 11, "left"), ("007", 12, "left"), ("b", 10, "left"), ("c", 9, "right"), ("NA", 5, "left")
    )
    scores = scores_of(tables, tmp_path / "c.csv")
    assert scores[:4].tolist() == [2, 2, 1, 3]
    measures = ["lane_sensitivity", "lane_specificity", "lane_precision", "lane_accuracy", "lane_change_f"]
    assert scores[measures].tolist() == pytest.approx([2 / 3, 3 / 5, 2 / 4, 5 / 8, 4 / 7])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trace_id,time_s\nb,1\n", "no column side"),
        (HEADER + "b,1,up\n", '"up" is no side'),
        (HEADER + "b,noon,left\n", "cannot be read"),
        (HEADER + "b,,left\n", "no time_s"),
        (HEADER + "z,1,left\n", "no labelled vehicle"),
        ("", "cannot be read"),
    ],
)
def test_bad_labels_are_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "changes.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        evaluate_lanes(found(), tmp_path)


def test_the_sweep_covers_table_2_and_stricter_values_find_less(tmp_path):
    write_labels(flight(), tmp_path)
    result = evaluate_lanes(flown(), tmp_path, sweep=True)
    sweep, scores = result["lane_sweep"], result["evaluation_metrics"].set_index("metric")["value"]
    assert len(sweep) == 5 * 11 * 5
    assert (sweep.groupby(["smoothing_m", "min_deviation_m"])["sensitivity"].diff().dropna() <= 0).all()
    assert scores["lane_auroc"] > 0.9
    assert scores["lane_change_f"] > 0.97


def test_a_run_without_lanes_scores_nothing(tmp_path):
    write_labels(flight(), tmp_path)
    scores = scores_of(with_lanes(tables_of([flight().fixes[::50]], [drone_line()])), tmp_path)
    assert scores[["lane_count", "lane_allocation", "lane_change_f"]].tolist() == [0, 0, 0]


def test_the_scores_agree_with_the_yardstick(shared, tmp_path):
    changes = (
        flight()
        .changes[5:]
        .assign(earliest_s=lambda c: c["time_s"] - 1, latest_s=lambda c: c["time_s"] + 0.1)
    )
    write_labels(flight()._replace(changes=changes), tmp_path)
    flown()["lane_allocation"].to_parquet(tmp_path / "lane_allocation.parquet")
    flown()["lane_changes"].to_csv(tmp_path / "lane_changes.csv")
    scorer = [sys.executable, shared / "yardstick/score_lanes.py", tmp_path, tmp_path, "--json"]
    theirs, ours = json.loads(subprocess.check_output(scorer)), scores_of(flown(), tmp_path)
    assert ours[["lane_count", "lane_allocation", "lane_change_f"]].tolist() == pytest.approx(
        [theirs["lane_count"], theirs["allocation"], theirs["change_f"]], abs=0.001
    )
