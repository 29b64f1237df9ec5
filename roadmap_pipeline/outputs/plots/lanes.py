"""Plots of lanes and lane changes, after the figures of Barmpounakis, Sauvin and Geroliminis (2020)."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.evaluation.lanes import roc_of
from roadmap_pipeline.outputs.plots import colours, traffic
from roadmap_pipeline.outputs.plots.canvas import plain
from roadmap_pipeline.settings import Tables

HISTOGRAMS = 6
"""The sections that are drawn: those with the most distance driven, each from another carriageway first."""
BIN_M = 0.15
MAX_POINTS = 60_000
"""Of a time-space diagram; more change nothing that can be seen."""
HEAT_CELLS = 60
SIDES = {"left": ("^", colours.FINDINGS), "right": ("v", colours.INK)}


def lane_figures(tables: Tables, *, single_vehicles: bool = True) -> dict[str, Figure]:
    """By name, the plots that the tables allow; none where there are no lanes."""
    if "lane_tables" not in tables or tables["lane_tables"].empty:
        return {}
    is_drawn = {"roc": "lane_sweep" in tables, "time_space": single_vehicles, "vehicle": single_vehicles}
    is_drawn |= {"lane_time_space": single_vehicles and len(tables["lane_flow"]) > 0}
    is_drawn |= {
        "fundamental_diagram": len(tables["lane_flow"]) > 0,
        "movements": len(tables["turning_counts"]) > 0,
    }
    return {name: draw(tables) for name, (_, draw) in PLOTS.items() if is_drawn.get(name, True)}


def report_figures(tables: Tables, *, single_vehicles: bool) -> dict[str, Figure]:
    """The same by caption."""
    return {
        PLOTS[name][0]: figure
        for name, figure in lane_figures(tables, single_vehicles=single_vehicles).items()
    }


def _histograms(tables: Tables) -> Figure:
    """Figure 4. Fixes are weighted by distance, so a queue counts no more than free flow."""
    lanes, allocation = tables["lane_tables"], tables["lane_allocation"]
    sections = _busiest_sections(tables)
    sections = sections.iloc[np.argsort(sections["carriageway"].duplicated(), kind="stable")[:HISTOGRAMS]]
    figure = Figure(figsize=(8, 0.6 + 1.9 * ((len(sections) + 1) // 2)), layout="constrained")
    for place, section in enumerate(sections["section"], start=1):
        axes = plain(figure.add_subplot((len(sections) + 1) // 2, min(len(sections), 2), place))
        own = lanes[lanes["section"] == section]
        fixes = allocation.loc[allocation["section"] == section, ["along_m", "offset_m"]]
        edge_m = own["offset_m"].iloc[0] + own["width_m"].iloc[0] / 2
        borders_m = np.append(0, own["width_m"].cumsum())
        step_m = fixes["along_m"].diff().where(fixes.index.diff() == 1).fillna(0)
        driven_m, bins_m = np.histogram(
            edge_m - fixes["offset_m"], np.arange(-1, borders_m[-1] + 1, BIN_M), weights=step_m
        )
        axes.stairs(driven_m.clip(0), bins_m, fill=True, color=colours.TWO_WAY)
        axes.vlines(
            borders_m, 0, 1, transform=axes.get_xaxis_transform(), color=colours.ONE_WAY, linestyle="--"
        )
        axes.set_title(f"Section {section}, lanes in use: {own['in_use'].sum()}", fontsize=10, loc="left")
    figure.supxlabel("Distance from the right edge (m)", fontsize=10)
    figure.supylabel("Distance driven (m)", fontsize=10)
    return figure


def _lane_map(tables: Tables) -> Figure:
    lanes = tables["lane_tables"]
    figure, axes, origin = _map(tables, "Lanes, numbered from the right")
    for lane, own in lanes.groupby("lane"):
        lines = [shapely.get_coordinates(line) - origin for line in own.geometry]
        axes.add_collection(LineCollection(lines, color=_colour(lane), linewidth=1.1, label=f"Lane {lane}"))
    paths = tables["lane_graph"].query("kind == 'path'")
    for label, table, colour, width in (
        ("Path", paths, colours.INK, 0.6),
        ("Stop line", tables["stop_lines"], colours.FINDINGS, 2),
    ):
        lines = [shapely.get_coordinates(line) - origin for line in table.geometry]
        axes.add_collection(LineCollection(lines, color=colour, linewidth=width, label=label))
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def _heat_map(tables: Tables) -> Figure:
    """Figure 8."""
    changes = tables["lane_changes"]
    figure, axes, origin = _map(tables, f"Where lane changes cross the line: {len(changes):,} in all")
    if len(changes):
        side_m = np.ptp(tables["lane_tables"].total_bounds.reshape(2, 2), axis=0).max()
        cells = axes.hexbin(
            *(changes[["x", "y"]] - origin).to_numpy().T,
            gridsize=HEAT_CELLS,
            extent=(0, side_m, 0, side_m),
            mincnt=1,
            vmin=0,
            cmap=LinearSegmentedColormap.from_list("ramp", colours.RAMP),
            zorder=3,
        )
        label = f"Changes in a cell {side_m / HEAT_CELLS:.0f} m wide"
        figure.colorbar(cells, label=label, shrink=0.6, ticks=MaxNLocator(integer=True))
    return figure


def _time_space(tables: Tables) -> Figure:
    """Figure 9, for the busiest carriageway."""
    sections, allocation = _busiest_sections(tables), tables["lane_allocation"]
    carriageway = sections.groupby("carriageway")["driven_m"].sum().idxmax()
    own = sections.loc[sections["carriageway"] == carriageway, "section"]
    rows = np.flatnonzero(allocation["section"].isin(own))
    stay = np.cumsum(starts_run(rows - np.arange(len(rows)), tables["raw_traces"]["trace"].to_numpy()[rows]))
    stride = 1 + len(rows) // MAX_POINTS
    fixes, stay = allocation.iloc[rows[::stride]], stay[::stride]
    start_s = fixes["time_s"].min()
    points = np.column_stack([fixes["time_s"] - start_s, fixes["along_m"]])

    figure = Figure(figsize=(10, 6), layout="constrained")
    axes = plain(figure.subplots())
    for lane_id in np.unique(fixes["lane_id"]):
        shown = np.where((fixes["lane_id"] == lane_id).to_numpy(bool)[:, None], points, np.nan)
        shown = np.insert(shown, np.flatnonzero(starts_run(stay)), np.nan, axis=0)
        axes.plot(*shown.T, color=_colour(lane_id), linewidth=0.7, label=f"Lane id {lane_id}")
    changes = tables["lane_changes"]
    _mark_changes(axes, changes[changes["section"].isin(own)], start_s, "along_m")
    axes.set(xlabel=_time_label(tables, start_s), ylabel="Distance along the road (m)")
    axes.set_title(f"Carriageway {carriageway} (sections {own.min()} to {own.max()})", loc="left")
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def _vehicle(tables: Tables) -> Figure:
    """Figures 6b and 10, for the vehicle with the most changes."""
    allocation, changes, steps = tables["lane_allocation"], tables["lane_changes"], tables["lane_steps"]
    ids = changes["trace_id"] if len(changes) else allocation.loc[allocation["lane"].notna(), "trace_id"]
    trace_id = ids.mode().iloc[0]
    fixes = allocation[allocation["trace_id"] == trace_id].sort_values("time_s")
    steps = steps[steps["trace"].isin(np.flatnonzero(tables["traces"]["trace_id"] == trace_id))].sort_values(
        "time_s"
    )
    changes, start_s = changes[changes["trace_id"] == trace_id], fixes["time_s"].min()

    figure = Figure(figsize=(8, 6), layout="constrained")
    azimuth, offset, lane = (plain(axes) for axes in figure.subplots(3, sharex=True))
    azimuth.plot(steps["time_s"] - start_s, steps["azimuth_deg"], ".", color=colours.TWO_WAY, markersize=3)
    offset.plot(fixes["time_s"] - start_s, fixes["offset_m"], ".", color=colours.TWO_WAY, markersize=1)
    lane.plot(fixes["time_s"] - start_s, fixes["lane"].astype(float), color=colours.TWO_WAY)
    for change in changes.itertuples():
        for axes in (azimuth, offset, lane):
            axes.axvspan(
                change.start_time_s - start_s,
                change.end_time_s - start_s,
                color=colours.AREAS,
                alpha=0.3,
                lw=0,
            )
    allocated = fixes.dropna(subset="section")
    for time_s in allocated["time_s"][starts_run(allocated["section"].to_numpy(int))][1:]:
        lane.axvline(time_s - start_s, color=colours.TRACES, linestyle=":")
    _mark_changes(lane, changes, start_s, "to_lane")
    azimuth.set_title(
        f"Vehicle {trace_id.encode('ascii', 'replace').decode():.40}; shaded while it changes lanes",
        loc="left",
        parse_math=False,
    )
    azimuth.set(ylabel="Azimuth (° right)", yinverted=True)
    offset.set(ylabel="Offset (m right)", yinverted=True)
    lane.set(ylabel="Lane (dotted: new section)", xlabel=_time_label(tables, start_s))
    lane.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def _roc(tables: Tables) -> Figure:
    """Figure 7."""
    sweep = tables["lane_sweep"]
    figure = Figure(figsize=(5, 5), layout="constrained")
    axes = plain(figure.subplots())
    false_rate, true_rate, area = roc_of(sweep)
    axes.plot(
        false_rate, true_rate, color=colours.TWO_WAY, label=f"Best models (area {area:.3f})", clip_on=False
    )
    axes.plot(
        sweep["false_positive_rate"], sweep["sensitivity"], ".", color=colours.ONE_WAY, label="Each model"
    )
    axes.set(xlabel="False positive rate", ylabel="Sensitivity", xlim=(0, 1), ylim=(0, 1))
    axes.legend(loc="lower right", frameon=False)
    return figure


def _busiest_sections(tables: Tables) -> pd.DataFrame:
    sections = pd.DataFrame(tables["sections"]).query("resolved")
    vehicles = sections["section"].map(tables["lane_tables"].groupby("section")["vehicles"].sum())
    sections = sections.assign(driven_m=vehicles * (sections["to_m"] - sections["from_m"]))
    return sections.sort_values("driven_m", ascending=False, kind="stable")


def _map(tables: Tables, title: str) -> tuple[Figure, Axes, np.ndarray]:
    """The lanes' borders, in metres from their south-west corner."""
    borders = tables["lane_borders"]
    origin, size_m = borders.total_bounds[:2], borders.total_bounds[2:] - borders.total_bounds[:2]
    figure = Figure(figsize=(10, float(np.clip(1 + 8 * size_m[1] / size_m[0], 3, 11))), layout="constrained")
    axes = plain(figure.subplots())
    lines = [shapely.get_coordinates(line) - origin for line in borders.geometry]
    axes.add_collection(LineCollection(lines, color=colours.TRACES, linewidth=0.3))
    margin_m = 0.03 * size_m.max()
    axes.set(xlim=(-margin_m, size_m[0] + margin_m), ylim=(-margin_m, size_m[1] + margin_m), aspect="equal")
    axes.set(xlabel="Metres east", ylabel="Metres north")
    axes.set_title(title, loc="left")
    return figure, axes, origin


def _mark_changes(axes: Axes, changes: pd.DataFrame, start_s: float, column: str) -> None:
    for side, (marker, colour) in SIDES.items():
        own = changes[changes["side"] == side]
        axes.plot(
            own["time_s"] - start_s, own[column], marker, color=colour, markersize=4, label=f"To the {side}"
        )


def _time_label(tables: Tables, start_s: float) -> str:
    if "site" in tables and tables["site"]["dated"].iloc[0]:
        return f"Seconds after {pd.Timestamp(start_s, unit='s'):%Y-%m-%d %H:%M:%S} UTC"
    return f"Seconds after {start_s:.1f} on the input's clock"


def _colour(lane: int) -> str:
    return colours.DISTINCT[(lane - 1) % len(colours.DISTINCT)]


PLOTS: dict[str, tuple[str, Callable[[Tables], Figure]]] = {
    "lane_map": ("Lanes: their centerlines and borders, the paths between them, and stop lines", _lane_map),
    "histogram": ("Lanes: distance from the edge, with the borders found", _histograms),
    "change_heat_map": ("Lane changes: where they happen", _heat_map),
    "time_space": ("Lane changes: the time-space diagram", _time_space),
    "vehicle": ("One vehicle's azimuth, offset and lane", _vehicle),
    "lane_time_space": ("Traffic: the time-space diagram of each lane", traffic.lane_time_space),
    "fundamental_diagram": ("Traffic: flow and speed against density", traffic.fundamental_diagram),
    "movements": ("Traffic: the turning movements", traffic.movement_diagram),
    "roc": ("The peak detector over the paper's range of values", _roc),
}
"""By file name, each plot's caption and the function that draws it."""
