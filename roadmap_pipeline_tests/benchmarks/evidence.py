"""How often `oneway_sure` agrees with the references' flags, and how well confidence ranks edges."""

import geopandas as gpd
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from roadmap_pipeline import infer
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines, tangents
from roadmap_pipeline_tests.benchmarks.maps import public_cases
from roadmap_pipeline_tests.benchmarks.tables import print_header, print_row

PROBE_M, NEAR_M, PARALLEL_COSINE, RIGHT_SHARE = 10.0, 15.0, 0.8, 0.7


def road_at(probes, roads):
    """The nearest parallel road to each probe, or -1."""
    near = LineIndex(Polylines.from_shapely(roads.geometry.to_numpy()), NEAR_M).nearest(probes.xy, 6)
    parallel = np.abs(near.cosine(tangents(probes.xy, probes.line))) > PARALLEL_COSINE
    return np.where(parallel.any(1), near.line[np.arange(len(parallel)), parallel.argmax(1)], -1)


def sure_cells(probes):
    sure = probes[probes["sure"] & probes["mapped"]]
    return (
        f"{sure['legal'].mean():.0%} of {len(sure) * PROBE_M / 1000:.1f} km" if len(sure) else "none",
        f"{probes['sure'].sum() / probes['oneway'].sum():.0%}",
    )


def main():
    print_header(
        "Data",
        "Sure, and flagged one-way",
        "Sure / seen one way",
        "Confidence, right edges",
        "Wrong edges",
        "AUC",
    )
    pooled = []
    for name, traces, crs, truth in public_cases():
        edges = infer(traces, crs=crs).edges
        reference = gpd.read_parquet(truth / "reference.parquet").to_crs(edges.crs)
        driven = gpd.read_file(truth / "driven.geojson").to_crs(edges.crs)
        edges = edges[edges.within(driven.union_all().convex_hull.buffer(NEAR_M))]
        probes = Polylines.from_shapely(edges.geometry.to_numpy()).resampled(PROBE_M)
        road, own = road_at(probes, reference), edges.iloc[probes.line]
        flags = {"oneway": own["oneway"], "sure": own["oneway_sure"], "mapped": road >= 0}
        pooled.append(pd.DataFrame(flags).assign(legal=reference["oneway"].to_numpy()[road]))
        right = np.bincount(probes.line, road_at(probes, driven) >= 0) / np.diff(probes.bounds) > RIGHT_SHARE
        confidence = edges["confidence"].to_numpy()
        scores = confidence[right].mean(), confidence[~right].mean(), roc_auc_score(right, confidence)
        print_row(name, *sure_cells(pooled[-1]), *(f"{score:.2f}" for score in scores))
    print_row("All four", *sure_cells(pd.concat(pooled)), "", "", "")


if __name__ == "__main__":
    main()
