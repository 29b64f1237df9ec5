"""Files to the tables of the `raw_traces` stage."""

import gzip
import io
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from roadmap_pipeline.geometry import projection
from roadmap_pipeline.traces.settings import ReadSettings


def _parse(path: Path) -> pd.DataFrame:
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = sorted(name for name in archive.namelist() if re.search(r"/trip_\d+\.txt$", name))
            trips = [np.array(archive.read(name).split(), float).reshape(-1, 3) for name in names]
        ids = np.repeat([Path(name).stem for name in names], [len(trip) for trip in trips])
        return pd.DataFrame(np.concatenate(trips), columns=["x", "y", "time_s"]).assign(trace_id=ids)
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    if data.startswith(b"track_id;"):
        rows = [line.rstrip("; ").split(";") for line in data.decode().splitlines()[1:]]
        values = [np.array(row[4:], float).reshape(-1, 6) for row in rows]
        counts, fixes = [len(each) for each in values], np.concatenate(values)
        ids = np.repeat([row[0] for row in rows], counts)
        types = np.repeat([row[1].strip().lower() for row in rows], counts)
        columns = {"lon": fixes[:, 1], "lat": fixes[:, 0], "speed_mps": fixes[:, 2] / 3.6}
        return pd.DataFrame(columns).assign(time_s=fixes[:, 5], vehicle=ids, vehicle_type=types)
    table = pd.read_csv(io.BytesIO(data))
    if "Global_X" in table:
        return table.assign(
            x=table["Global_X"],
            y=table["Global_Y"],
            time_s=table["Global_Time"] / 1000,
            speed_mps=table["v_Vel"] * 0.3048,
            vehicle=table["Vehicle_ID"],
            vehicle_type=table["v_Class"].map({1: "motorcycle", 2: "car", 3: "truck"}),
        )
    return table.rename(columns={"vehicle_id": "vehicle", "time": "time_s"})


def read_traces(sources: Sequence[str | Path], settings: ReadSettings) -> dict[str, pd.DataFrame]:
    """Read, combine and project the traces in `sources`."""
    rows = pd.concat([_parse(Path(source)).assign(file=Path(source).name) for source in sources])
    source_crs = projection.WGS84 if "lon" in rows else projection.crs_name(settings.crs or "local")
    x, y = rows[["lon", "lat"] if "lon" in rows else ["x", "y"]].to_numpy(float).T
    crs = source_crs
    if crs != projection.LOCAL:
        middle = projection.middle_of(*projection.transform(x[::50], y[::50], crs, projection.WGS84))
        crs = projection.choose_metric_crs(*middle, source_crs)
    x, y = projection.transform(x, y, source_crs, crs)
    ids = rows["trace_id" if "trace_id" in rows else "vehicle"].astype(str)
    rows = rows.assign(x=x, y=y, trace_id=ids, trace=pd.factorize(ids)[0])
    measures = ["trace", "x", "y", "time_s", "speed_mps", "heading_deg", "altitude_m"]
    labels = ["trace_id", "vehicle", "vehicle_type", "file"]
    rows = rows.reindex(columns=measures + labels).sort_values(["trace", "time_s"], ignore_index=True)
    traces = rows.drop_duplicates("trace", ignore_index=True)[["trace", *labels]]
    return {
        "raw_traces": rows[measures].assign(stopped=False),
        "traces": traces.astype(dict.fromkeys(labels, "str")),
        "dropped": rows.iloc[:0][["file", "trace_id", "time_s"]].assign(line=0, reason=""),
        "sources": rows.groupby("file").size().reset_index(name="rows_read"),
        "site": pd.DataFrame(
            {"crs": [crs], "dated": [bool(traces["vehicle"].notna().any() and rows["time_s"].min() > 1e9)]}
        ),
    }
