"""Seeded towns that hold the situations in which map inference goes wrong."""

from collections.abc import Iterator

import numpy as np
import shapely

from roadmap_pipeline.simulation.roads import Road, Town, town_of

CRS = "EPSG:32632"
ORIGIN = np.array([500_000.0, 5_300_000.0])
COLUMNS, ROWS = 6, 6
AVENUE_ROW = 1
"""The row of the street grid that is a dual carriageway."""
ONEWAY_ROWS = {2: 1, 4: -1}
"""The rows that are one-way: eastward (1) or westward (-1)."""
ROUNDABOUT_ROW = 3
EAST, NORTH = np.eye(2)


def make_town(seed: int = 0, *, motorway: bool = False) -> Town:
    """A town about a kilometre across, whose layout and bearing differ by seed.

    The `kind` of its edges is street, oneway, avenue (the dual carriageway), overpass, roundabout,
    winding, dead_end or depot, and with `motorway` also motorway and ramp.
    """
    rng = np.random.default_rng(seed)
    xs, ys = (np.cumsum(rng.uniform(140, 250, count)) for count in (COLUMNS, ROWS))
    corner = np.stack(np.meshgrid(xs, ys, indexing="ij"), -1) + rng.normal(0, 9, (COLUMNS, ROWS, 2))
    corner[:, AVENUE_ROW, 1] = ys[AVENUE_ROW]
    gate = corner[0, 4] - EAST * rng.uniform(120, 180)
    roads = [
        *_street_grid(corner, rng),
        _winding_road(corner[1, -1], corner[-2, -1], rng),
        Road([corner[-1, 3], corner[-1, 3] + EAST * rng.uniform(120, 200)], kind="dead_end", speed_mps=8),
        Road([corner[0, 4], gate], kind="depot", speed_mps=7),
    ]
    if motorway:
        roads += _interchange(corner[rng.integers(1, COLUMNS - 1), 0], rng)
    yard = gate + np.array([(2, -25), (2, 25), (-70, 25), (-70, -25)])

    bearing = rng.uniform(0, 2 * np.pi)
    rotation = np.array([[np.cos(bearing), np.sin(bearing)], [-np.sin(bearing), np.cos(bearing)]])
    placed = [road._replace(xy=np.round(np.asarray(road.xy) @ rotation + ORIGIN, 2)) for road in roads]
    east, north = rng.uniform(-0.02, 0.02, 2)
    return town_of(placed, depot=shapely.Polygon(yard @ rotation + ORIGIN), slope=(east, north), crs=CRS)


def make_city(blocks: int, seed: int = 0) -> Town:
    """A grid of `blocks` by `blocks`, 160 m a block on average. Every fifth street is a faster one."""
    rng = np.random.default_rng(seed)
    xs, ys = np.cumsum(rng.uniform(110, 210, (2, blocks + 1)), axis=1)
    corner = np.stack(np.meshgrid(xs, ys, indexing="ij"), -1) + rng.normal(0, 6, (blocks + 1, blocks + 1, 2))
    corner = np.round(corner + ORIGIN, 2)
    roads = [
        Road(street, speed_mps=12.5 if number % 5 == 0 else 11.0)
        for streets in (corner, corner.swapaxes(0, 1))
        for number, street in enumerate(streets)
    ]
    return town_of(roads, crs=CRS)


def _street_grid(corner: np.ndarray, rng: np.random.Generator) -> Iterator[Road]:
    """Streets between the corners, with a dual carriageway, a bridge over it and a roundabout."""
    bridge_column, ring_column = rng.integers(1, COLUMNS - 1, 2)
    half_median = NORTH * rng.uniform(8, 12)
    centre, radius_m = corner[ring_column, ROUNDABOUT_ROW], rng.uniform(18, 28)
    ring = centre + radius_m * _arc(0, 360, 33)
    ring[-1] = ring[0]
    yield Road(ring, oneway=True, speed_mps=8, kind="roundabout")

    def end(column: int, row: int, toward: np.ndarray) -> np.ndarray:
        if (column, row) == (ring_column, ROUNDABOUT_ROW):
            return ring[np.argmax((ring - centre) @ toward)]
        return corner[column, row] + (half_median * toward[1] if row == AVENUE_ROW else 0)

    stops = np.delete(corner[:, AVENUE_ROW], bridge_column, axis=0)
    west, east = stops[0] - EAST * 120, stops[-1] + EAST * 120
    for side in ([west, *(stops - half_median), east], [east, *(stops + half_median)[::-1], west]):
        yield Road(side, oneway=True, speed_mps=16, kind="avenue", lanes=2)
    yield Road([west, west - EAST * 150], speed_mps=14)
    yield Road([east, east + EAST * 150], speed_mps=14)
    for stop in stops:
        yield Road([stop - half_median, stop + half_median])
    yield Road(corner[bridge_column, [AVENUE_ROW - 1, AVENUE_ROW + 1]], kind="overpass", rise_m=7)

    for column, row in np.ndindex(COLUMNS, ROWS - 1):
        if column != bridge_column or AVENUE_ROW not in (row, row + 1):
            yield Road([end(column, row, NORTH), end(column, row + 1, -NORTH)])
    gap = (rng.integers(1, COLUMNS - 2), ROWS - 1)
    for column, row in np.ndindex(COLUMNS - 1, ROWS):
        if row == AVENUE_ROW or (column, row) == gap:
            continue
        street = [end(column, row, EAST), end(column + 1, row, -EAST)]
        if row in ONEWAY_ROWS:
            yield Road(street[:: ONEWAY_ROWS[row]], oneway=True, kind="oneway")
        else:
            yield Road(street)


def _winding_road(start: np.ndarray, end: np.ndarray, rng: np.random.Generator) -> Road:
    """A loop north of the town, in bends of about 30 m radius at their tightest."""
    share = np.linspace(0, 1, 161)
    bends = rng.uniform(35, 55) * np.sin(2 * np.pi * rng.uniform(2.5, 3.5) * share + rng.uniform(0, 6))
    north_m = np.sin(np.pi * share) * (rng.uniform(200, 280) + bends)
    xy = start + share[:, None] * (end - start) + north_m[:, None] * NORTH
    xy[-1] = end
    return Road(xy, speed_mps=14, kind="winding")


def _interchange(access: np.ndarray, rng: np.random.Generator) -> list[Road]:
    """A motorway south of `access`, a road over it, three slip ramps and a loop ramp."""
    reach_m, loop_m, side_m = rng.uniform(300, 400), rng.uniform(45, 55), rng.uniform(11, 15)
    north, south = np.array([0, side_m + 2 * loop_m]), np.array([0, -side_m - 2 * loop_m])
    # The loop leaves the eastbound side past the bridge, and turns right until it meets the road.
    loop = np.vstack([(70, -side_m - loop_m) + loop_m * _arc(90, -90, 25), south])
    eastbound = [(-900, -side_m), loop[0], (reach_m + 100, -side_m), (900, -side_m)]
    westbound = [(900, side_m), (reach_m, side_m), (-reach_m, side_m), (-900, side_m)]
    far_south = south - NORTH * 70
    ramps = [
        _slip(np.array(westbound[1]), north),
        _slip(np.array(westbound[2]), north)[::-1],
        _slip(np.array(eastbound[2]), far_south)[::-1],
        loop,
    ]
    roads = [
        *(Road(xy, oneway=True, speed_mps=30, kind="motorway", lanes=2) for xy in (eastbound, westbound)),
        *(Road(xy, oneway=True, speed_mps=18, kind="ramp") for xy in ramps),
        Road([north, south], speed_mps=14, kind="overpass", rise_m=7),
        Road([south, far_south, far_south - NORTH * 200], speed_mps=14),
    ]
    centre = access - NORTH * rng.uniform(330, 400)
    moved = [road._replace(xy=np.asarray(road.xy) + centre) for road in roads]
    return [*moved, Road([access, north + centre], speed_mps=14)]


def _slip(gore: np.ndarray, junction: np.ndarray) -> np.ndarray:
    """An S-curve that leaves a motorway along the x axis at a tangent."""
    share = np.linspace(0, 1, 25)
    return gore + (junction - gore) * np.column_stack([share, share**2 * (3 - 2 * share)])


def _arc(from_deg: float, to_deg: float, count: int) -> np.ndarray:
    """Points on the unit circle, at angles anticlockwise from east."""
    radians = np.radians(np.linspace(from_deg, to_deg, count))
    return np.column_stack([np.cos(radians), np.sin(radians)])
