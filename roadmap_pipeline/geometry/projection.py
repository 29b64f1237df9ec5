"""The metric CRS of a site, and the way into and out of it."""

import math
from functools import lru_cache

import numpy as np
from pyproj import CRS, Geod, Transformer
from pyproj.exceptions import ProjError

from roadmap_pipeline.errors import SettingsError

LOCAL = "local"
"""Stands in for a CRS where coordinates are plain metres with no place on the globe."""

WGS84 = "EPSG:4326"

SCALE_TOLERANCE = 0.002
"""UTM zones and national grids stay within this at home; Web Mercator does nowhere."""

PROBE_M = 100.0
"""The length of the steps by which scale and the direction of north are measured."""

ELLIPSOID = Geod(ellps="WGS84")


@lru_cache(maxsize=64)
def parse_crs(text: str) -> CRS:
    """The horizontal CRS that `text` names."""
    try:
        crs = CRS.from_user_input(text).to_2d()
    except ProjError as error:
        raise SettingsError(
            f'"{text[:80]}" is not a known CRS. Give an EPSG code such as EPSG:32616, '
            'or "local" for plain metres.'
        ) from error
    if not (crs.is_geographic or crs.is_projected):
        raise SettingsError(f'"{text[:80]}" is not a CRS for maps. Give a geographic or a projected one.')
    return crs


@lru_cache(maxsize=64)
def crs_name(text: str) -> str:
    """One spelling for each CRS: its authority code where it has one, and WGS84 for any form of that."""
    if text.strip().lower() == LOCAL:
        return LOCAL
    crs = parse_crs(text)
    if crs.is_geographic and crs.equals(WGS84, ignore_axis_order=True):
        return WGS84
    authority = crs.to_authority(min_confidence=90)
    return ":".join(authority) if authority else crs.to_wkt()


def is_geographic(crs: str) -> bool:
    """Whether coordinates in `crs` are degrees."""
    return crs == WGS84 or (crs != LOCAL and parse_crs(crs).is_geographic)


def unit_m(crs: str) -> float:
    """The length in metres of one unit of a projected or local CRS."""
    return 1.0 if crs == LOCAL else parse_crs(crs).axis_info[0].unit_conversion_factor


def height_unit_m(crs: str) -> float:
    """The length in metres of one unit of z: that of the vertical axis, or else of a projected CRS's axes."""
    if crs.strip().lower() == LOCAL:
        return 1.0
    axes = CRS.from_user_input(crs).axis_info
    return 1.0 if len(axes) == 2 and is_geographic(crs) else axes[-1].unit_conversion_factor


@lru_cache(maxsize=64)
def _transformer(source: str, target: str) -> Transformer:
    try:
        return Transformer.from_crs(parse_crs(source), parse_crs(target), always_xy=True)
    except ProjError as error:
        raise SettingsError(f"Coordinates in {source[:80]} cannot be turned into {target[:80]}.") from error


def transform(x: np.ndarray, y: np.ndarray, source: str, target: str) -> tuple[np.ndarray, np.ndarray]:
    """Coordinates in another CRS, easting or longitude first; infinite where there are none."""
    if source == target:
        return x, y
    if np.size(x) == 1:  # pyproj would take an array of one for a scalar
        east, north = _transformer(source, target).transform(x.tolist(), y.tolist())
        return np.array(east), np.array(north)
    return _transformer(source, target).transform(x, y)


def middle_of(lon: np.ndarray, lat: np.ndarray) -> tuple[float, float]:
    """A place among most of the positions, whatever a few outliers say, also across the antimeridian."""
    if np.ptp(lon) > 180:
        radians = np.radians(lon)
        about = np.degrees(np.arctan2(np.median(np.sin(radians)), np.median(np.cos(radians))))
        lon = (lon - about + 180) % 360 - 180 + about
    return float((np.median(lon) + 180) % 360 - 180), float(np.median(lat))


def distance_m(lon: np.ndarray, lat: np.ndarray, to_lon: float, to_lat: float) -> np.ndarray:
    """Great-circle distances to one place, to within a few kilometres: for judging what is far."""
    east, north = np.radians(lon - to_lon, dtype=np.float32), np.radians(lat, dtype=np.float32)
    sin_to, cos_to = math.sin(math.radians(to_lat)), math.cos(math.radians(to_lat))
    cosine = np.sin(north) * sin_to + np.cos(north) * cos_to * np.cos(east)
    return ELLIPSOID.a * np.arccos(np.clip(cosine, -1, 1))


def scale_error(crs: str, lon: float, lat: float) -> float:
    """By what share `crs` misstates metres at a place; infinite if it mirrors the map or does not reach."""
    lons, lats, _ = ELLIPSOID.fwd([lon] * 3, [lat] * 3, [0.0, 90.0, 0.0], [0.0, PROBE_M, PROBE_M])
    points = np.column_stack(transform(np.array(lons), np.array(lats), WGS84, crs))
    if not np.isfinite(points).all():
        return np.inf
    east_and_north = (points[1:] - points[0]) / PROBE_M
    if np.linalg.det(east_and_north) <= 0:
        return np.inf
    return float(np.abs(np.linalg.svd(east_and_north, compute_uv=False) - 1).max())


def choose_metric_crs(lon: float, lat: float, input_crs: str | None = None) -> str:
    """The input's CRS if it is in metres and true to scale at the site; otherwise the site's UTM zone."""
    if input_crs and not is_geographic(input_crs) and scale_error(input_crs, lon, lat) <= SCALE_TOLERANCE:
        return input_crs
    zone = int((lon + 180.0) // 6.0) % 60 + 1
    return f"EPSG:{(32600 if lat >= 0 else 32700) + zone}"


def true_north_deg(x: np.ndarray, y: np.ndarray, crs: str) -> np.ndarray:
    """The grid heading of true north at each position: add it to a compass heading."""
    lon, lat = transform(x, y, crs, WGS84)
    lon, lat, _ = ELLIPSOID.fwd(lon.tolist(), lat.tolist(), [0.0] * len(x), [PROBE_M] * len(x))
    ahead_x, ahead_y = transform(np.array(lon), np.array(lat), WGS84, crs)
    return np.degrees(np.arctan2(ahead_x - x, ahead_y - y))
