"""Pictures of the map and of every stage, as PNG."""

import io

import numpy as np
import pandas as pd
import shapely
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from roadmap_pipeline.settings import Tables


def png_of(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()


def map_picture(tables: Tables) -> bytes:
    figure = Figure(figsize=(12, 10), dpi=160)
    axes = figure.add_axes((0, 0, 1, 1), aspect="equal")
    if "split_traces" in tables:
        fixes = tables["split_traces"]
        axes.plot(fixes["x"], fixes["y"], ",", color="0.6")
    axes.add_collection(
        LineCollection([shapely.get_coordinates(g) for g in tables["inferred_map"].geometry], lw=1, color="r")
    )
    axes.autoscale()
    return png_of(figure)
