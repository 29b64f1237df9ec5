"""Plots of the traffic in the lanes: time-space diagrams, the fundamental diagram and turning movements."""

import numpy as np
import pandas as pd
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.geometry.angles import direction_of
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.lanes.junctions.movements import COMPASS, MOVEMENT
from roadmap_pipeline.lanes.samples import MAX_STEP_M
from roadmap_pipeline.outputs.plots import colours
from roadmap_pipeline.outputs.plots.canvas import plain
from roadmap_pipeline.settings import Tables

MAX_LANES, MAX_JUNCTIONS, COLUMNS = 18, 4, 3
"""Past these, only the busiest are drawn."""
MAX_SEGMENTS = 24_000
"""Of all time-space diagrams together; more change nothing that can be seen."""
SHADES = 12
"""Of speed; the eye tells no more apart in thin lines."""
MIN_CELL_SHARE = 0.25
"""A cell of road and time that is smaller than this share of the largest scatters too much to be plotted."""
TURNS = {"left": colours.DISTINCT[0], "straight": colours.INK, "right": colours.DISTINCT[5]}
TURNS |= {"u_turn": colours.DISTINCT[2]}
ARM_M = 12.0
"""Movements are drawn from this far before a junction to half as far after it."""


def lane_time_space(tables: Tables) -> Figure:
    """Each lane's trajectories in the first recording, coloured by speed."""
    flow, fixes = tables["lane_flow"], tables["lane_allocation"].iloc[: len(tables["raw_traces"])]
    driven = (flow["flow_veh_per_h"] * (flow["to_m"] - flow["from_m"])).groupby(flow["lane_id"]).sum()
    lane_ids = driven.nlargest(MAX_LANES).index.sort_values()
    shown = fixes["lane_id"].isin(lane_ids).to_numpy()
    if flow["recording"].max() > 1:
        shown = shown & (tables["raw_traces"]["source"] == tables["raw_traces"]["source"].min()).to_numpy()
    rows = np.flatnonzero(shown)[:: 1 + shown.sum() // MAX_SEGMENTS]
    fixes, trace = fixes.iloc[rows], tables["raw_traces"]["trace"].to_numpy()[rows]
    points = np.column_stack([fixes["time_s"] - fixes["time_s"].min(), fixes["along_m"]])
    lane_id, speed_kmh = fixes["lane_id"].to_numpy(np.int64), 3.6 * fixes["speed_mps"].to_numpy()
    step = np.flatnonzero(~starts_run(trace, lane_id)[1:] & (np.diff(points[:, 1]) > -MAX_STEP_M))

    height = -(-len(lane_ids) // COLUMNS)
    figure = Figure(figsize=(14, 1.1 + 2.2 * height))
    inch = 1 / figure.get_figheight()
    figure.subplots_adjust(0.06, 0.7 * inch, 0.92, 1 - 0.4 * inch, 0.14, 0.35)
    scale = Normalize(0, np.nanpercentile(np.append(speed_kmh, 1), 99))
    for place, lane in enumerate(lane_ids, start=1):
        axes, own = (
            plain(figure.add_subplot(height, min(COLUMNS, len(lane_ids)), place)),
            step[lane_id[step] == lane],
        )
        segments = np.insert(points[own[:, None] + [0, 1]], 2, np.nan, axis=1)
        shade = np.digitize(speed_kmh[own], np.linspace(0, scale.vmax or 1, SHADES + 1)[1:-1])
        lines = (
            LineCollection(  # one line with gaps for each shade, which is drawn far faster than its segments
                [segments[shade == each].reshape(-1, 2) for each in range(SHADES)],
                array=scale.inverse((np.arange(SHADES) + 0.5) / SHADES),
                norm=scale,
                lw=0.8,
            )
        )
        axes.add_collection(lines)
        axes.set_xlim(0, points[:, 0].max(initial=1))
        axes.set_title(f"Lane id {lane}", loc="left", fontsize=10, y=1)
    figure.colorbar(lines, figure.add_axes((0.94, 0.25, 0.012, 0.5)), label="Speed (km/h)")
    figure.supxlabel("Seconds after the first fix", fontsize=10)
    figure.supylabel("Distance along the carriageway (m)", fontsize=10, x=0.01)
    return figure


def fundamental_diagram(tables: Tables) -> Figure:
    """Flow and speed against density, with a point for each lane, stretch and interval."""
    flow = tables["lane_flow"]
    area = (flow["to_m"] - flow["from_m"]) * (flow["to_s"] - flow["from_s"])
    flow = flow[(area >= MIN_CELL_SHARE * area.max()) & (flow["density_veh_per_km"] > 0)]
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    measures = {
        "Flow (vehicles/h in a lane)": flow["flow_veh_per_h"],
        "Space-mean speed (km/h)": 3.6 * flow["speed_mps"],
    }
    for axes, (label, values) in zip(figure.subplots(1, 2), measures.items(), strict=True):
        plain(axes).plot(
            flow["density_veh_per_km"], values, ".", color=colours.TWO_WAY, alpha=0.5, markersize=4
        )
        axes.set(xlabel="Density (vehicles/km in a lane)", ylabel=label, xlim=0, ylim=0)
    return figure


def movement_diagram(tables: Tables) -> Figure:
    """Each junction's movements, as wide as their counts."""
    counts = tables["turning_counts"].groupby(MOVEMENT, dropna=False, as_index=False)["vehicles"].sum()
    junctions = counts.groupby("junction")["vehicles"].sum().nlargest(MAX_JUNCTIONS).sort_index()
    columns = min(2, len(junctions))
    height = -(-len(junctions) // columns)
    figure = Figure(figsize=(7 * columns, 0.4 + 7 * height), layout="constrained")
    for place, (junction, vehicles) in enumerate(junctions.items(), start=1):
        axes = figure.add_subplot(height, columns, place, aspect="equal")
        _movements(axes, counts[counts["junction"] == junction], tables, junction)
        axes.set_title(f"Junction {junction}: {vehicles:,} vehicles. North is up", loc="left", fontsize=11)
    handles = [
        axes.plot([], [], color=colour, lw=4, label=turn.replace("u_", "U-"))[0]
        for turn, colour in TURNS.items()
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(TURNS), frameon=False)
    return figure


def _movements(axes: Axes, counts: pd.DataFrame, tables: Tables, junction: int) -> None:
    """A cubic Bézier curve for each movement. Those from one section start side by side."""
    graph, sections = tables["lane_graph"], tables["sections"].set_index("section").geometry
    inside = graph.geometry[graph["junction"] == junction]
    centre = shapely.get_coordinates(inside.union_all().centroid) if len(inside) else np.zeros((1, 2))

    def end_of(section: int, arm: str, way: int) -> tuple[np.ndarray, np.ndarray]:
        """Where the movement starts (`way` -1) or ends (1), and its direction there."""
        if pd.isna(section):
            outward = direction_of(360 * list(COMPASS).index(arm) / len(COMPASS))
            return centre[0] + 2 * ARM_M * outward, way * outward
        line = Polylines.from_shapely([sections[section]])
        at = np.zeros(1, np.int64), np.array([ARM_M / 2]) if way > 0 else line.length_m - ARM_M
        return line.point_at(*at)[0], line.direction_at(*at)[0]

    share = np.linspace(0, 1, 30)[:, None]
    bernstein = [(1 - share) ** 3, 3 * share * (1 - share) ** 2, 3 * share**2 * (1 - share), share**3]
    for (section, arm), approach in counts.groupby(["from_section", "from_arm"], dropna=False):
        ends = [end_of(each.to_section, each.to_arm, 1) for each in approach.itertuples()]
        start, ahead = end_of(section, arm, -1)
        right = np.array([ahead[1], -ahead[0]])
        rank = np.argsort(
            np.argsort([np.arctan2((xy - start) @ right, (xy - start) @ ahead) for xy, _ in ends])
        )
        for each, (end, onward), place in zip(approach.itertuples(), ends, rank, strict=True):
            reach_m = max(np.hypot(*(end - start)), ARM_M) / 2
            beside = start + right * (place - (len(ends) - 1) / 2) * min(reach_m, ARM_M) / 4
            controls = [beside, beside + reach_m * ahead, end - reach_m * onward, end]
            xy = sum(weight * point for weight, point in zip(bernstein, controls, strict=True))
            width = 0.7 + 8 * each.vehicles / counts["vehicles"].max()
            axes.plot(*np.transpose(xy), color=TURNS[each.turn], lw=width, alpha=0.75, solid_capstyle="butt")
            axes.annotate(
                str(each.vehicles),
                tuple(beside - 2.5 * ahead),
                color=TURNS[each.turn],
                ha="center",
                va="center",
                weight="bold",
            )
    axes.margins(0.1)
    lines = [shapely.get_coordinates(line) for line in graph.geometry]
    axes.add_collection(LineCollection(lines, color=colours.LANES, lw=1, zorder=0), autolim=False)
    axes.set_axis_off()
