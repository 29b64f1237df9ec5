"""What a router may do on the map: the directions and turns that are open, and how fast it goes."""

import numpy as np
import pandas as pd

from roadmap_pipeline.outputs.settings import ExportSettings

ROUTABLE_HIGHWAY = "unclassified"
"""The humblest OpenStreetMap class that every car profile uses; they skip `road` and `track`."""

KMH_PER_MPS = 3.6

UNKNOWN_SPEED_MPS = 30 / KMH_PER_MPS
"""Assumed where a format needs a speed and the traces have no times: that of a side street."""

MIN_SPEED_MPS = 5 / KMH_PER_MPS
"""A queue's crawl is no property of the road, and a speed of zero would close it."""

BAN_PASSES = 30
"""A turn that none of this many passes made has a share under 10% (the rule of three, 95% sure)."""

TURN_KEY = ["from_edge", "from_forward", "to_edge", "to_forward"]


def open_both_ways(edges: pd.DataFrame, settings: ExportSettings) -> pd.Series:
    """Routers get only the directions that were seen, unless the unsure one-ways are opened."""
    return ~(edges["oneway"] & edges["oneway_sure"]) if settings.open_unsure_oneways else ~edges["oneway"]


def assumed_speed_mps(speed_mps: pd.Series) -> pd.Series:
    """A speed for every edge: its own, or else the map's median, or else that of a side street."""
    return speed_mps.fillna(speed_mps.median()).fillna(UNKNOWN_SPEED_MPS).clip(lower=MIN_SPEED_MPS)


def links_of(edges: pd.DataFrame, both_ways: pd.Series) -> pd.DataFrame:
    """A row per open direction: its row of `edges`, `forward`, and the nodes at its `start` and `end`."""
    row = np.concatenate([np.arange(len(edges)), np.flatnonzero(both_ways)])
    forward = np.arange(len(row)) < len(edges)
    links = edges.iloc[row].reset_index(drop=True)

    def ahead(if_forward: str, if_backward: str) -> pd.Series:
        return links[if_forward].where(forward, links[if_backward])

    return links.assign(
        forward=forward,
        start=ahead("from_node", "to_node"),
        end=ahead("to_node", "from_node"),
        passes=ahead("passes_forward", "passes_backward"),
        lanes=ahead("lanes_forward", "lanes_backward") if "lanes_forward" in links else pd.NA,
    )


def movements_of(links: pd.DataFrame, turns: pd.DataFrame, settings: ExportSettings) -> pd.DataFrame:
    """Every way from one link on to the next, as in `turns`, with `passes` (often 0), `u_turn` and `banned`.

    A turn is banned only on request, and only if nobody made it though both its roads carry heavy traffic.
    """
    arriving = links[["end", "edge_id", "forward"]].set_axis(["node_id", *TURN_KEY[:2]], axis=1)
    leaving = links[["start", "edge_id", "forward"]].set_axis(["node_id", *TURN_KEY[2:]], axis=1)
    moves = arriving.merge(leaving).merge(turns[[*TURN_KEY, "passes"]], how="left")
    moves["passes"] = moves["passes"].fillna(0).astype(int)
    moves["u_turn"] = (moves["from_edge"] == moves["to_edge"]) & (
        moves["from_forward"] != moves["to_forward"]
    )
    entered = moves.groupby(TURN_KEY[:2])["passes"].transform("sum")
    left = moves.groupby(TURN_KEY[2:])["passes"].transform("sum")
    avoided = (moves["passes"] == 0) & (np.minimum(entered, left) >= BAN_PASSES) & ~moves["u_turn"]
    return moves.assign(banned=avoided & settings.turn_restrictions)
