"""Drop invalid and unwanted positions, and project the rest to a metric CRS."""

import numpy as np

from roadmap_pipeline.errors import InputError, SettingsError
from roadmap_pipeline.geometry import projection
from roadmap_pipeline.geometry.projection import LOCAL, WGS84
from roadmap_pipeline.traces import limits
from roadmap_pipeline.traces.cleaning.fixes import Fixes
from roadmap_pipeline.traces.reasons import Reason
from roadmap_pipeline.traces.settings import ReadSettings

NULL_ISLAND_DEG = 1e-3
NEAR_ORIGIN_M = 1000.0
"""A position of 0,0 means that there was no fix, unless other fixes come this near to it."""

MAX_OUTLIER_SHARE = 0.05
"""Up to this share of the fixes may be far from the site. More are a second site."""

MAX_GIVEN_SCALE_ERROR = 0.02
"""The scale error allowed in a user's CRS: that of a UTM zone at the edge of the largest site."""

FLOAT32_ERROR_DEG = 8e-6
"""How far from a round number a longitude can be after a database stored it in single precision."""

DECIMALS = 3
"""Coordinates are rounded to millimetres, so that they are equal whatever format and CRS they came in."""


def project_fixes(fixes: Fixes, settings: ReadSettings) -> str:
    """Turn `x` and `y` into metres, and return their CRS."""
    first_files = fixes.files[fixes.files["rows_read"] > 0].groupby("crs")["file"].first()
    crs_names = first_files.index.tolist()
    if LOCAL in crs_names and len(crs_names) > 1:
        raise InputError(
            f"{first_files[LOCAL]} is in local metres, but {first_files.drop(LOCAL).iloc[0]} is not. "
            "Pass --crs with the first one's EPSG code.",
            settings=["crs"],
        )
    if len(locations := fixes.files.groupby("location")["file"].first()) > 1:
        places = " and ".join(f"{file} is of {location}" for location, file in locations[:2].items())
        raise InputError(f"{places}. Each has its own local coordinates. Give the files of one location.")
    for name in crs_names:
        _drop_impossible(fixes, name)
    fixes.tracks["rounded"] = _rounded_tracks(fixes, list(filter(projection.is_geographic, crs_names)))
    is_local = crs_names in ([], [LOCAL])
    crs = _filter_local(fixes, settings) if is_local else _project(fixes, crs_names, settings)
    for axis in "xy":
        fixes[axis] = np.round(fixes[axis], DECIMALS) + 0.0
    return crs


def _rounded_tracks(fixes: Fixes, geographic: list[str]) -> np.ndarray:
    """The tracks all of whose positions are degrees with three decimals or fewer."""
    track, count = fixes["track"], len(fixes.tracks)
    rows = np.flatnonzero(fixes.of_file(fixes.files["crs"].isin(geographic)))
    for axis in "xy":
        degrees = fixes[axis][rows]
        rows = rows[np.abs(degrees - degrees.round(3)) < FLOAT32_ERROR_DEG]
    rounded = np.bincount(track[rows], minlength=count) == np.bincount(track, minlength=count)
    rows = rows[rounded[track[rows]]]
    # One line along a meridian or a parallel has round numbers because somebody drew it so.
    return rounded & all(len(np.unique(fixes[axis][rows])) > 2 for axis in "xy")


def _drop_impossible(fixes: Fixes, crs: str) -> None:
    rows = fixes.of_file(fixes.files["crs"] == crs)
    find = _impossible_degrees if projection.is_geographic(crs) else _impossible_metres
    is_zero, is_out = find(np.abs(fixes["x"][rows]), np.abs(fixes["y"][rows]))
    is_bad = is_zero | is_out
    rows[rows.copy()] = is_bad
    fixes.drop(rows, np.where(is_zero[is_bad], Reason.ZERO_POSITION, Reason.OUT_OF_RANGE))


def _impossible_degrees(lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of these absolute coordinates stand for a missing fix, and which are out of range."""
    is_zero = (lon < NULL_ISLAND_DEG) & (lat < NULL_ISLAND_DEG)
    for degrees in (lon, lat):
        if 0 < (degrees == 0).sum() < len(degrees) and not ((degrees > 0) & (degrees < 1)).any():
            is_zero |= degrees == 0  # no other fix is near that meridian or the equator
    # Longitudes from 180 to 360 are a convention if they are the rule, and a fault if they are few.
    wraps = (lon > 179).sum() > (~is_zero).sum() / 2
    return is_zero, (lon > (360 if wraps else 180)) | (lat > 90)


def _impossible_metres(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    size = np.maximum(x, y)
    origin_is_on_site = ((size > 0) & (size < NEAR_ORIGIN_M)).any()
    return (size == 0) & ~origin_is_on_site, size > limits.MAX_COORDINATE


def _filter_local(fixes: Fixes, settings: ReadSettings) -> str:
    if len(fixes) and settings.metric_crs and projection.crs_name(settings.metric_crs) != LOCAL:
        raise SettingsError(
            "Local metres cannot be projected. Remove --metric-crs, or pass --crs with an EPSG code.",
            settings=["metric_crs", "crs"],
        )
    if settings.area:
        fixes.drop(~_inside(fixes["x"], fixes["y"], settings.area), Reason.OUTSIDE_AREA)
    if len(fixes):
        away_m = np.hypot(fixes["x"] - np.median(fixes["x"]), fixes["y"] - np.median(fixes["y"]))
        _drop_outliers(fixes, away_m > limits.MAX_RADIUS_M)
    return LOCAL


def _project(fixes: Fixes, crs_names: list[str], settings: ReadSettings) -> str:
    """Project to the site's CRS, by way of WGS 84 if the files are in several."""
    source = crs_names[0] if len(crs_names) == 1 else WGS84
    for name in set(crs_names) - {source}:
        rows = fixes.of_file(fixes.files["crs"] == name)
        fixes["x"][rows], fixes["y"][rows] = projection.transform(
            fixes["x"][rows], fixes["y"][rows], name, source
        )
    _drop_unprojectable(fixes)
    if settings.area:
        fixes.drop(~_in_area(fixes, source, settings), Reason.OUTSIDE_AREA)
    if not len(fixes):
        return source
    crs = _metric_crs(*_drop_far(fixes, source), source, settings.metric_crs)
    fixes["x"], fixes["y"] = projection.transform(fixes["x"], fixes["y"], source, crs)
    _drop_unprojectable(fixes)
    return crs


def _metric_crs(lon: float, lat: float, source: str, given: str | None) -> str:
    """The CRS given, which must be true to scale at the site, or else one chosen for it."""
    if given is None:
        return projection.choose_metric_crs(lon, lat, source)
    crs = projection.crs_name(given)
    if crs == LOCAL or projection.scale_error(crs, lon, lat) > MAX_GIVEN_SCALE_ERROR:
        raise SettingsError(
            f"{given[:60]} is not in true metres at the traces ({lat:.3f}, {lon:.3f}). "
            f"Remove --metric-crs, or give {projection.choose_metric_crs(lon, lat)}.",
            settings=["metric_crs"],
        )
    return crs


def _drop_unprojectable(fixes: Fixes) -> None:
    fixes.drop(~(np.isfinite(fixes["x"]) & np.isfinite(fixes["y"])), Reason.OUT_OF_RANGE)


def _drop_far(fixes: Fixes, crs: str) -> tuple[float, float]:
    """Drop the fixes that are far from the median position, and return that position in degrees."""
    x, y = fixes["x"], fixes["y"]
    if projection.is_geographic(crs):
        lon, lat = projection.middle_of(x, y)
        away_m = projection.distance_m(x, y, lon, lat)
    else:
        middle_x, middle_y = np.median(x), np.median(y)
        away_m = np.hypot(x - middle_x, y - middle_y) * projection.unit_m(crs)
        (lon,), (lat,) = projection.transform(np.array([middle_x]), np.array([middle_y]), crs, WGS84)
        if not np.isfinite(lon + lat):
            raise InputError(
                f"{fixes.file_name(0)}: {middle_x:.0f}, {middle_y:.0f} is no place in {crs[:60]}. "
                "Check --crs.",
                settings=["crs"],
            )
    _drop_outliers(fixes, away_m > limits.MAX_RADIUS_M)
    return lon, lat


def _drop_outliers(fixes: Fixes, is_far: np.ndarray) -> None:
    if is_far.all() or is_far.sum() > max(MAX_OUTLIER_SHARE * len(fixes), 2):
        row = int(np.argmax(is_far))
        raise InputError(
            f"{is_far.mean():.0%} of the fixes lie more than {limits.MAX_RADIUS_M / 1000:,.0f} km "
            "from the middle of the data, the limit for one site; "
            f"the first is in {fixes.file_name(row)}, line {fixes['line'][row]}. "
            "Pass --area west,south,east,north to choose a site, or check --crs.",
            settings=["area", "crs"],
        )
    fixes.drop(is_far, Reason.FAR_FROM_SITE)


def _in_area(fixes: Fixes, crs: str, settings: ReadSettings) -> np.ndarray:
    assert settings.area is not None
    west, south, east, north = settings.area
    if max(abs(west), abs(east)) <= 180 and max(abs(south), abs(north)) <= 90:
        lon, lat = projection.transform(fixes["x"], fixes["y"], crs, WGS84)
        width = east - west if east >= west else east - west + 360
        return ((np.nan_to_num(lon) - west) % 360 <= width) & (lat >= south) & (lat <= north)
    area_crs = projection.crs_name(settings.crs) if settings.crs else crs
    if area_crs == LOCAL or projection.is_geographic(area_crs):
        raise SettingsError(
            "--area is not in degrees. Give west,south,east,north as longitudes and latitudes.",
            settings=["area"],
        )
    return _inside(*projection.transform(fixes["x"], fixes["y"], crs, area_crs), settings.area)


def _inside(x: np.ndarray, y: np.ndarray, area: tuple[float, float, float, float]) -> np.ndarray:
    return (x >= area[0]) & (y >= area[1]) & (x <= area[2]) & (y <= area[3])
