"""What the tags of an OpenStreetMap way say about who may use it, and in which direction."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

from roadmap_pipeline.settings import Mode

Tags: TypeAlias = Mapping[str, str]
Access = Literal["open", "limited", "closed"]
"""For everybody; for some, such as residents, buses or taxis; for nobody of this mode."""

MOTORWAYS = {"motorway", "motorway_link"}
STREETS = {
    *(f"{kind}{link}" for kind in ("trunk", "primary", "secondary", "tertiary") for link in ("", "_link")),
    *("unclassified", "residential", "living_street", "service", "road"),
}
PATHS = {"pedestrian", "footway", "path", "steps", "corridor", "platform"}
NARROW = PATHS - {"pedestrian"} | {"cycleway", "bridleway"}
"""Too narrow for a car, and often drawn beside a street."""
HIGHWAYS = MOTORWAYS | STREETS | PATHS | {"track", "busway", "cycleway", "bridleway", "construction"}
"""The values of `highway` that stand for something built to travel on."""

DEFAULT_ACCESS: dict[Mode, dict[str, Access]] = {
    "drive": {**dict.fromkeys(MOTORWAYS | STREETS, "open"), "track": "limited", "busway": "limited"},
    "walk": {**dict.fromkeys(STREETS | PATHS | {"track", "bridleway"}, "open"), "cycleway": "limited"},
}
NEW_WAY_HIGHWAY = {"drive": "unclassified", "walk": "path"}
"""The class of a way that only traces show. Routers skip `road`, which would be more exact."""
TRANSPORT_MODES = {"drive": ("motorcar", "motor_vehicle", "vehicle"), "walk": ("foot",)}
"""OpenStreetMap's names for a mode, the most specific first."""
FLEET_VEHICLES = ("psv", "bus", "taxi", "hgv", "goods", "delivery")
"""Traces may come from any of these, so what is allowed to one of them is no error of the map."""

OPEN_VALUES = ("yes", "permissive", "designated", "official", "public")
CLOSED_VALUES = ("no", "emergency", "use_sidepath")
DIRECTIONS = {"yes": 1, "true": 1, "1": 1, "-1": -1, "reverse": -1}


def is_highway(tags: Tags) -> bool:
    """Whether a way is a line to travel along, and not the outline of a square or a road that is planned."""
    return tags.get("highway") in HIGHWAYS and tags.get("area") != "yes"


def access_of(tags: Tags, mode: Mode) -> Access:
    """The most specific access tag decides. The general one, `access`, opens no footway to cars."""
    default = DEFAULT_ACCESS[mode].get(tags.get("highway", "road"), "closed")
    stated = next((tags[key] for key in TRANSPORT_MODES[mode] if key in tags), None)
    if stated is None and default != "closed":
        stated = tags.get("access")
    if stated in OPEN_VALUES:
        return "open"
    if stated is None and default != "closed":
        return default
    if stated is not None and stated not in CLOSED_VALUES:
        return "limited"
    exceptions = [f"{key}:conditional" for key in (*TRANSPORT_MODES[mode], "access")]
    exceptions += FLEET_VEHICLES if mode == "drive" else ()
    return "limited" if any(tags.get(key, "no") != "no" for key in exceptions) else "closed"


def direction_of(tags: Tags, mode: Mode) -> int:
    """1 if a way is one-way as it is drawn, -1 if against that, and 0 if it is two-way."""
    for name in TRANSPORT_MODES[mode]:
        if f"oneway:{name}" in tags:
            return DIRECTIONS.get(tags[f"oneway:{name}"], 0)
        if "no" in (tags.get(f"{name}:forward"), tags.get(f"{name}:backward")):
            return 1 if tags.get(f"{name}:backward") == "no" else -1
    if mode == "walk":
        return 0
    is_implied = tags.get("junction") in ("roundabout", "circular") or tags.get("highway") == "motorway"
    return DIRECTIONS.get(tags.get("oneway") or ("yes" if is_implied else "no"), 0)


def has_direction_exceptions(tags: Tags) -> bool:
    """Whether the directions allowed depend on the vehicle or the time, as with a contraflow bus lane."""
    against = "forward" if tags.get("oneway") in ("-1", "reverse") else "backward"
    for key, value in tags.items():
        parts = key.split(":")
        if parts[0] == "oneway" and ("conditional" in parts or value in ("reversible", "alternating")):
            return True
        if parts[0] == "busway" and value.startswith("opposite"):
            return True
        is_for_some = "conditional" in parts or any(part in FLEET_VEHICLES for part in parts)
        if is_for_some and "oneway" in parts and value in ("no", "-1"):
            return True
        is_for_cars = parts[0] in (*TRANSPORT_MODES["drive"], "access")
        if (is_for_some or is_for_cars) and against in parts and value not in ("no", "0"):
            return True
    return False


def layer_of(tags: Tags) -> int:
    """The level at which a way runs: above 0 on a bridge, and below it in a tunnel."""
    stated = tags.get("layer", "").removeprefix("+")
    if stated.removeprefix("-").isdecimal() and len(stated) <= 3:
        return int(stated)
    is_tunnel = tags.get("tunnel", "no") not in ("no", "building_passage")
    return int(tags.get("bridge", "no") != "no") - int(is_tunnel)
