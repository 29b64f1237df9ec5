"""Lanes and lane changes scored against labels, with the measures of Barmpounakis et al. (2020)."""

from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.optimize import linear_sum_assignment

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.evaluation.pairing import one_to_one
from roadmap_pipeline.lanes.changes.peaks import azimuth_peaks, significant
from roadmap_pipeline.settings import Tables
from roadmap_pipeline.traces.formats.frames import to_arrow

SMOOTHINGS_M = (14, 18, 22, 26, 30)
PROMINENCES_DEG = tuple(np.linspace(1, 3, 11).round(1))
DEVIATIONS_M = (0.8, 0.9, 1.0, 1.1, 1.2)
"""With the two above, the paper's Table 2."""

WINDOW_S = 3.0
"""How far a found crossing may be from a labelled one that states no window of its own."""
SIDES = ("left", "right", "unsure")
LANE_VEHICLES, CELL_FIXES, CELL_SECTIONS = 3, 100, 3
"""In the benchmarks' measures: the vehicles that make a lane, the fixes that make a cell count, and the
sections of a cell that earn credit."""


class Labels(NamedTuple):
    changes: pd.DataFrame
    """trace_id, side, earliest_s, latest_s. Side `unsure` counts neither way."""
    fixes: pd.DataFrame | None
    """trace_id, time_s, cell (a short stretch of one carriageway), lane."""
    vehicles: pd.Index
    """Those that were labelled, with or without a change."""


def evaluate_lanes(
    tables: Tables, labels: Path | pd.DataFrame, sweep: bool = False
) -> dict[str, pd.DataFrame]:
    """The paper's Tables 3 and 4 as `evaluation_metrics`; with `sweep`, also the scores for its Table 2."""
    truth = read_labels(labels, tables["traces"]["trace_id"])
    scores = change_scores(tables["lane_changes"], truth)
    if truth.fixes is not None:
        scores |= allocation_scores(tables["lane_allocation"], truth.fixes)
    result = {}
    if sweep:
        result["lane_sweep"] = sweep_peak_detector(tables, truth)
        scores["auroc"] = roc_of(result["lane_sweep"])[2]
    metrics = pd.Series(scores, dtype=float).dropna().add_prefix("lane_")
    return result | {"evaluation_metrics": metrics.rename_axis("metric").reset_index(name="value")}


def read_labels(source: Path | pd.DataFrame, trace_ids: pd.Series) -> Labels:
    """From a folder with changes.csv and perhaps labels.parquet, or from a file or frame of the changes."""
    path, frame = (source, None) if isinstance(source, Path) else (Path("labels"), to_arrow(source))
    in_folder = frame is None and path.is_dir()
    file, of_fixes = (path / "changes.csv" if in_folder else path), path / "labels.parquet"
    changes = _read(file, ["trace_id", "time_s", "side"], frame)
    changes["side"] = changes["side"].astype(str).str.strip().str.lower()
    if len(odd := changes.loc[~changes["side"].isin(SIDES), "side"]):
        raise InputError(f'{file}: "{odd.iloc[0]}" is no side. Use left, right or unsure.')
    for name, shift_s in (("earliest_s", -WINDOW_S), ("latest_s", WINDOW_S)):
        changes[name] = changes.get(name, changes["time_s"] * np.nan).fillna(changes["time_s"] + shift_s)
    fixes = (
        _read(of_fixes, ["trace_id", "time_s", "cell", "lane"]) if in_folder and of_fixes.is_file() else None
    )
    named = (changes if fixes is None else fixes)["trace_id"]
    if len(named) and not trace_ids.isin(named.unique()).any():
        raise InputError(
            f'{path}: no labelled vehicle, such as "{named.iloc[0]}", is in the traces. '
            "Give the labels of these traces, with the input's own ids as trace_id."
        )
    return Labels(changes, fixes, pd.Index((trace_ids if fixes is None else named).unique()))


def _read(file: Path, columns: list[str], frame: pa.Table | None = None) -> pd.DataFrame:
    remedy = f"Give a table with the columns {', '.join(columns)}, and times in seconds."
    try:
        if frame is not None:
            table = frame.to_pandas()
        elif file.suffix == ".parquet":
            table = pd.read_parquet(file)
        else:
            table = pd.read_csv(file, dtype=str, keep_default_na=False, na_values=[""], skipinitialspace=True)
        if missing := [name for name in columns if name not in table]:
            raise InputError(f"{file}: there is no column {missing[0]}. {remedy}")
        table = table.astype({name: float for name in ("time_s", "earliest_s", "latest_s") if name in table})
    except (OSError, ValueError) as error:
        raise InputError(f"{file}: cannot be read as labels ({str(error).strip()}). {remedy}") from error
    if table["time_s"].isna().any():
        raise InputError(f"{file}: a row has no time_s. {remedy}")
    return table.assign(trace_id=table["trace_id"].astype(str))


def change_scores(found: pd.DataFrame, truth: Labels) -> dict[str, float]:
    """The confusion matrix and its measures. A true negative is a vehicle with no change, found or true."""
    found = found.loc[found["trace_id"].isin(truth.vehicles), ["trace_id", "time_s", "side"]]
    unsure = truth.changes["side"] == "unsure"
    hit = _paired(found, truth.changes[~unsure], ["trace_id", "side"])
    alarms = found[~hit][~_paired(found[~hit], truth.changes[unsure], ["trace_id"])]
    quiet = truth.vehicles.difference(truth.changes["trace_id"][~unsure]).difference(alarms["trace_id"])
    tn, fp, fn, tp = len(quiet), len(alarms), (~unsure).sum() - hit.sum(), hit.sum()
    if not tn + fp + fn + tp:
        return {}
    shares = {
        "sensitivity": (tp, fn),
        "specificity": (tn, fp),
        "precision": (tp, fp),
        "negative_prediction_rate": (tn, fn),
        "false_positive_rate": (fp, tn),
        "false_discovery_rate": (fp, tp),
        "false_negative_rate": (fn, tp),
        "accuracy": (tp + tn, fp + fn),
        "change_f": (2 * tp, fp + fn),
    }
    counts = {"true_positives": tp, "false_positives": fp, "false_negatives": fn, "true_negatives": tn}
    return counts | {
        name: part / (part + rest) if part + rest else np.nan for name, (part, rest) in shares.items()
    }


def _paired(found: pd.DataFrame, true: pd.DataFrame, keys: list[str]) -> np.ndarray:
    """Which found changes get a true one of their own in a largest matching."""
    windows = true[[*keys, "earliest_s", "latest_s"]].assign(true=np.arange(len(true)))
    pairs = found.assign(found=np.arange(len(found))).merge(windows, on=keys)
    pairs = pairs[pairs["time_s"].round(2).between(pairs["earliest_s"], pairs["latest_s"])]
    return one_to_one(pairs["found"].to_numpy(), pairs["true"].to_numpy(), (len(found), len(true)))


def allocation_scores(allocation: pd.DataFrame, labelled: pd.DataFrame) -> dict[str, float]:
    """The share of cells with the right lane count, and of fixes in the right lane whatever its number."""
    keys = ["trace_id", "time_s"]
    found = allocation[[*keys, "section", "lane"]].round({"time_s": 2}).drop_duplicates(keys)
    fixes = labelled.round({"time_s": 2}).rename(columns={"lane": "true"})[[*keys, "cell", "true"]]
    fixes = fixes.merge(found, how="left", on=keys)

    counts = fixes.groupby(["cell", "section", "true", "lane"]).size()
    sizes = counts.groupby(["cell", "section"]).sum().sort_values(ascending=False, kind="stable")
    right = 0
    for part in sizes.groupby("cell").head(CELL_SECTIONS).index:
        table = counts.loc[part].unstack(fill_value=0).to_numpy()
        right += table[linear_sum_assignment(table, maximize=True)].sum()

    def lanes_in(*part: str) -> pd.Series:
        vehicles = fixes.groupby(list(part))["trace_id"].nunique()
        return (vehicles >= LANE_VEHICLES).groupby(list(part[:-1])).sum().groupby("cell").max()

    true = lanes_in("cell", "true")[fixes.groupby("cell").size() >= CELL_FIXES].loc[lambda lanes: lanes > 0]
    same = lanes_in("cell", "section", "lane").reindex(true.index) == true
    return {"count": same.mean(), "allocation": right / len(fixes) if len(fixes) else np.nan}


def sweep_peak_detector(tables: Tables, truth: Labels) -> pd.DataFrame:
    """The peak detector's scores for every combination of the values in Table 2."""
    steps, rows = tables["lane_steps"], []
    for smoothing_m in SMOOTHINGS_M:
        peaks = azimuth_peaks(steps, smoothing_m / (steps["step_m"].iloc[0] if len(steps) else 1))
        at = steps.iloc[peaks["peak"]]
        peaks = peaks.assign(
            trace_id=tables["traces"]["trace_id"].array.take(at["trace"].to_numpy()),
            time_s=at["time_s"].to_numpy(),
            side=pd.array(np.where(peaks["side"] > 0, "right", "left"), "str"),
        )
        for prominence_deg, deviation_m in product(PROMINENCES_DEG, DEVIATIONS_M):
            values = {
                "smoothing_m": smoothing_m,
                "min_prominence_deg": prominence_deg,
                "min_deviation_m": deviation_m,
            }
            rows.append(values | change_scores(significant(peaks, prominence_deg, deviation_m), truth))
    return pd.DataFrame(rows)


def roc_of(sweep: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, float]:
    """The best sensitivity up to each false positive rate, from (0, 0) to (1, 1), and the area under it."""
    best = sweep.groupby("false_positive_rate")["sensitivity"].max().cummax()
    false_rate, true_rate = np.r_[0, best.index, 1], np.r_[0, best, 1]
    return false_rate, true_rate, float(np.trapezoid(true_rate, false_rate))
