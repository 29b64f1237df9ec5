"""Fit the mapping's three models on the benchmarks in ../shared and on simulated traffic.

The graphs that a model must judge depend on the models, so each round maps every case with the last round's
models, adds what it finds to the examples, and fits again. With `--held-out` nothing is saved: each city is
mapped and scored with models that were fitted without it.
"""

import argparse
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.mapping import models
from roadmap_pipeline.mapping.build import build_map
from roadmap_pipeline.mapping.draft import draft_map
from roadmap_pipeline.mapping.settings import MapSettings
from roadmap_pipeline_tests.benchmarks.tables import print_header, print_row
from roadmap_pipeline_tests.benchmarks.yardstick import CRS_BY_SET, scores_of
from roadmap_pipeline_tests.conftest import SHARED
from roadmap_pipeline_tests.training.cases import all_cases
from roadmap_pipeline_tests.training.examples import RIGHT_SHARE, examples_of
from roadmap_pipeline_tests.training.fitting import fit, save
from roadmap_pipeline_tests.training.labels import NEAR_M, Truth

SHAPES = {"pruning": (8, 1e-3), "directions": (8, 5e-4), "confidence": (6, 3e-3)}
"""Hidden units and ridge penalty. Larger or freer models fit these cities better, and cities left
out worse."""


def fit_models(examples, without=None):
    """`examples` has a dict of tables for each case and round."""
    tables = {name: pd.concat(each[name] for each in examples) for name in SHAPES}
    return {name: fit(table[table["city"] != without], *SHAPES[name]) for name, table in tables.items()}


def confidence_scores(edges):
    """The AUC, and the mean over deciles of the gap between confidence and the share that is right."""
    deciles = edges.groupby(pd.qcut(edges["confidence"].rank(method="first"), 10))[
        ["confidence", "right"]
    ].mean()
    auc = roc_auc_score(edges["right"], edges["confidence"]) if edges["right"].nunique() > 1 else np.nan
    return auc, (deciles["confidence"] - deciles["right"]).abs().mean()


def print_held_out(cases, examples, scratch):
    print_header("Left out", "GEO F, 15 m", "TOPO F", "ROUTES", "Confidence AUC", "Calibration error")
    judged = []
    for name, case in zip(CRS_BY_SET, cases, strict=False):
        with patch.object(models, "_read", fit_models(examples, without=case.city).get):
            edges = build_map(case.tables | draft_map(case.tables, MapSettings()), MapSettings())[
                "inferred_map"
            ]
        scores = scores_of(edges, SHARED / "data" / name, scratch)
        share = Truth(case.truth).right_share(Polylines.from_shapely(edges.geometry.to_numpy()), None, NEAR_M)
        judged.append(edges.assign(right=share > RIGHT_SHARE)[~np.isnan(share)][["confidence", "right"]])
        cells = [*(scores[key] for key in ("geo_f15", "topo_f", "routes")), *confidence_scores(judged[-1])]
        print_row(name, *(f"{cell:.3f}" for cell in cells))
    print_row("All edges", "", "", "", *(f"{cell:.3f}" for cell in confidence_scores(pd.concat(judged))))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cabs", type=Path, help="the folder of Cabspotting's files")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--held-out", action="store_true")
    args = parser.parse_args()
    cases = all_cases(args.cabs)
    examples = [examples_of(case) for case in cases]
    if args.held_out:
        with tempfile.TemporaryDirectory() as scratch:
            return print_held_out(cases, examples, Path(scratch))
    for _ in range(args.rounds - 1):
        with patch.object(models, "_read", fit_models(examples).get):
            examples += [examples_of(case) for case in cases]
    for name, model in fit_models(examples).items():
        save(model, Path(models.__file__).with_name(f"{name}.json"))
    return None


if __name__ == "__main__":
    main()
