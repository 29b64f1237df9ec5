"""The usual names of columns, and the units that names carry."""

import re
import unicodedata
from functools import lru_cache

USUAL_NAMES = {
    "lon": "longitude lon lng long longitud lange laenge langengrad laengengrad longitudine lengtegraad 经度",
    "lat": "latitude lat latitud breite breitengrad latitudine breedtegraad 纬度",
    "x": """
        x easting east utmx utmeasting utme globalx vehiclex xcenter centerx
        carcenterx rechtswert ostwert e""",
    "y": """
        y northing north utmy utmnorthing utmn globaly vehicley ycenter centery
        carcentery hochwert nordwert n""",
    "geometry": """
        geometry geom wkt thegeom wkbgeometry shape point polyline latlon latlng latlong latitudelongitude
        lonlat lnglat longlat longitudelatitude coordinates coords location position geolocation""",
    "time": """
        fixtime devicetime timestamp datetime time recordedattime recordedat ts t epoch unixtime unixtimestamp
        unix epochtime basedatetime globaltime utc dt when timeofday zeitstempel zeit uhrzeit datumzeit
        horodatage dateheure heure fechahora hora tijd ora 时间 timesteptime elapsed
        date datum fecha data day seconds""",
    "vehicle": """
        vehicleid vehicle vehid veh vehicleref vehicleno vehiclenumber vehiclename vin deviceid device imei
        unitid unitno unitnumber unitname assetid asset assetname truckid truck taxiid taxi cabid cab busid
        bus carid car equipmentid equipment machineid machine trackerid tracker devicename plate licenseplate
        licenceplate numberplate registration vehiclelabel mmsi userid user uid driverid driver objectid
        agentid fahrzeugid fahrzeug kennzeichen vehicule vehiculo veiculo veicolo voertuig 车辆 unit""",
    "trace": """
        traceid trace tripid trip trackid track trajectoryid trajectory trajid tid journeyid journey rideid
        sessionid session runid tripno tripnumber trackfid trackname shapeid fahrtid fahrt""",
    "frame": "frame frameid framenum frameno framenumber frameindex frameidx",
    "sequence": "sequence seq seqno order pointid pointindex vertexindex shapeptsequence",
    "id": "id name identifier label",
    "type": "vehicletype vehicleclass vehtype vtype vclass agenttype objecttype type class fahrzeugtyp",
    "speed": """
        speed velocity spd vel sog groundspeed speedoverground geschwindigkeit vitesse velocidad velocidade
        snelheid 速度 v""",
    "heading": """
        heading bearing course cog azimuth courseoverground hdg direction angle kurs richtung rumbo
        yaw psi""",
    "altitude": "altitude alt elevation ele elev z hohe hoehe altitud altura",
}
"""Each role's names, the most specific first, in the form that `core_name` gives."""

RANKS = {role: {name: rank for rank, name in enumerate(names.split())} for role, names in USUAL_NAMES.items()}

PATH_RANK, KEYWORD_RANK = 100, 200
"""After the usual names come paths that end in one, and then names that only hold a keyword."""

KEYWORDS = {
    "lon": {"longitude", "lon", "lng"},
    "lat": {"latitude", "lat"},
    "time": {"timestamp", "datetime", "time", "date"},
    "speed": {"speed"},
    "heading": {"heading", "bearing"},
    "altitude": {"altitude", "elevation"},
}

VAGUE_VEHICLE_NAMES = {"uid", "objectid", "agentid", "unit"}
"""These may name a vehicle, but as well a trip or a track."""

DATE_WORDS = {"date", "datum", "fecha", "data", "day"}

MISLEADING_WORDS = {
    "acc", "accel", "acceleration", "accuracy", "error", "err", "std", "sigma", "velocity", "limit", "zone",
    "max", "min", "avg", "mean", "average", "wind", "engine", "vertical", "idle", "duration", "headway",
    "start", "end", "stop", "origin", "destination", "pickup", "dropoff", "arrival", "departure", "total",
}  # fmt: skip
"""These words cancel a keyword, as in `speed_limit` and `pickup_latitude`."""

FILLER_WORDS = {
    "gps", "gnss", "pos", "position", "location", "coord", "coordinate", "wgs", "wgs84", "84", "decimal",
    "dd", "deg", "degrees", "utc", "gmt", "local", "iso", "e6", "e7", "in", "and", "of",
}  # fmt: skip

UNIT_PATTERNS = {
    "speed": {
        "km/h": r"km ?(p|per)? ?hr?|kph",
        "mph": r"mph|mi ?h|miles per hour",
        "knots": r"kn|kts?|knots?",
        "m/s": r"m ?(p|per)? ?s(ec)?|met(er|re)s per second",
        "ft/s": r"f(t|eet)? ?(p|per)? ?s",
    },
    "time": {
        "ms": r"ms|msec|millis|milliseconds?",
        "us": r"us|micros|microseconds",
        "ns": r"ns|nanos|nanoseconds",
        "s": r"s|secs?|seconds?",
    },
    "length": {
        "ft": r"ft|feet|foot",
        "m": r"m|met(er|re)s?",
        "km": "km",
        "cm": "cm",
        "mm": "mm",
        "px": "px|pixels?",
    },
    "angle": {"rad": r"rad|radians?"},
}
"""Patterns of the units that can end a name, after `words_of`."""

SURVEY_FOOT_M = 1200 / 3937
METRES_PER_UNIT = {"m": 1.0, "ft": 0.3048, "km": 1000.0, "cm": 0.01, "mm": 0.001}

TYPE_SPELLINGS = {
    "pedestrian": ("pedestrain", "pedestrians", "ped", "person"),
    "bicycle": ("bike", "biker", "bicycles", "bicyclist"),
    "motorcycle": ("motorbike", "motorcycles"),
}
TYPE_NAMES = {spelling: name for name, spellings in TYPE_SPELLINGS.items() for spelling in spellings}
"""One name for each kind of road user that does not keep to a lane."""

ANY_UNIT = re.compile(
    " ({})$".format("|".join(p for units in UNIT_PATTERNS.values() for p in units.values()))
)


@lru_cache(maxsize=4096)
def words_of(name: str) -> str:
    """A name as lower-case words without accents: `GPS_Höhe(m)` gives `gps hohe m`.

    The accented letters of a Windows-1252 file come as escapes.
    """
    unescaped = re.sub(r"\\x([a-f][0-9a-f])", lambda byte: chr(int(byte[1], 16)), name[:200])
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[XYZxyz])(?=(?i:ft)$)", " ", unescaped)
    plain = "".join(char for char in unicodedata.normalize("NFKD", spaced) if not unicodedata.combining(char))
    return " ".join(re.findall(r"[^\W_]+", plain.casefold()))


def normalized_name(name: str) -> str:
    """A name without case or separators: `Vehicle_ID` and `vehicle id` both give `vehicleid`."""
    return words_of(name).replace(" ", "")


def core_name(name: str) -> str:
    """A normalized name without units, bracketed remarks and filler words."""
    words = ANY_UNIT.sub("", words_of(re.sub(r"(?<=.)[(\[].*", "", name[:200], flags=re.DOTALL))).split()
    return "".join(word for word in words if word not in FILLER_WORDS) or "".join(words[-1:])


@lru_cache(maxsize=4096)
def ranks_of(name: str) -> dict[str, int]:
    """The roles that a name may stand for, each with a rank. Lower ranks are better matches."""
    if (ranks := _usual_ranks(name)) or (words := set(words_of(name).split())) & MISLEADING_WORDS:
        return ranks
    ranks = {role: KEYWORD_RANK for role, keywords in KEYWORDS.items() if words & keywords}
    path = re.split(r"[./:]", name)[1:]
    for count in range(1, min(len(path), 2) + 1):  # `entity.vehicle.id` ends in a usual name
        ending = _usual_ranks(" ".join(path[-count:]))
        ranks |= {role: PATH_RANK + rank for role, rank in ending.items() if role not in ("id", "type")}
    return ranks


def _usual_ranks(name: str) -> dict[str, int]:
    spellings = core_name(name), normalized_name(name)
    return {role: usual[each] for each in spellings for role, usual in RANKS.items() if each in usual}


@lru_cache(maxsize=1024)
def candidates(names: tuple[str, ...], role: str) -> tuple[int, ...]:
    """The columns whose names fit a role, the best match first."""
    fitting = [number for number, name in enumerate(names) if role in ranks_of(name)]
    return tuple(sorted(fitting, key=lambda number: ranks_of(names[number])[role]))


def names_a_vehicle(name: str) -> bool:
    """Whether a column's name plainly says that it identifies a vehicle, its device or its driver."""
    return "vehicle" in ranks_of(name) and core_name(re.split(r"[./:]", name)[-1]) not in VAGUE_VEHICLE_NAMES


def names_a_position(names: tuple[str, ...]) -> bool:
    """Whether the names include both coordinates, or a geometry."""
    roles = {role for name in names for role in ranks_of(name)}
    return {"lon", "lat"} <= roles or {"x", "y"} <= roles or "geometry" in roles


@lru_cache(maxsize=1024)
def unit_in(name: str, quantity: str) -> str | None:
    """The unit of speed, time, length or angle that a column's name states."""
    for unit, pattern in UNIT_PATTERNS[quantity].items():
        if re.search(rf"(^| |speed|\b[xyz](?=m$))({pattern})$", words_of(name)):
            return unit
    return None
