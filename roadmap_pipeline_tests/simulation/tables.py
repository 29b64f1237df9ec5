"""Simulated fixes as the tables that the readers would make of them, with no file in between."""

import numpy as np
import pandas as pd


def raw_tables(fixes, crs="local"):
    """`raw_traces`, `traces` and `site` for the result of `drive`."""
    trace, trip_ids = pd.factorize(fixes["trip_id"])
    raw_traces = pd.DataFrame(
        {
            "trace": trace,
            "x": fixes["x"].to_numpy(),
            "y": fixes["y"].to_numpy(),
            "time_s": (fixes["time"] - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(),
            **{
                name: fixes[name].to_numpy() if name in fixes else np.nan
                for name in ("speed_mps", "heading_deg", "altitude_m")
            },
            "stopped": False,
        }
    )
    traces = pd.DataFrame(
        {
            "trace": np.arange(len(trip_ids)),
            "trace_id": trip_ids.astype(str),
            "vehicle": fixes["vehicle_id"].groupby(trace).first().astype(str),
            "vehicle_type": None,
            "file": "simulated",
        }
    )
    return {"raw_traces": raw_traces, "traces": traces, "site": pd.DataFrame({"crs": [crs], "dated": [True]})}
