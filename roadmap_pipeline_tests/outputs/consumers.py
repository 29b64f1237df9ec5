"""The real programs that read the exports. Each skips its tests, with the reason, where it is missing."""

import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

VALHALLA_ENV = Path(os.environ.get("VALHALLA_ENV", Path(__file__).parents[2] / ".venv-valhalla"))


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def valhalla_routes(pbf, trips, fastest=False):
    """Build tiles from `pbf`, and give the summary of the shortest route of each trip, or None."""
    return _routes("valhalla", trips, pbf, *["fastest"] * fastest)


def osrm_routes(pbf, trips, speeds=None):
    """The same for the fastest route in OSRM's car profile, with a segment speed file if one is given."""
    return osrm_routes_by_speeds(pbf, {speeds: trips})[0]


def osrm_routes_by_speeds(pbf, trips_by_speeds):
    return _routes("osrm", [[path and str(path), trips] for path, trips in trips_by_speeds.items()], pbf)


def _routes(router, request, *arguments):
    script = Path(__file__).with_name(f"{router}_routes.py")
    return run_beside(router, script, *arguments, input=json.dumps(request))


def run_beside(router, script, *arguments, **options):
    """Run a script in the routers' own environment, and give the JSON of its last line."""
    programs = VALHALLA_ENV / "bin"
    if not any(VALHALLA_ENV.glob(f"lib/*/site-packages/{router}")):
        pytest.skip(f"needs {router} in {VALHALLA_ENV}, with Python 3.12 or later; .ci/run sets it up")
    environment = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    done = run(programs / "python", "-I", script, *arguments, env=environment, **options)
    return json.loads(done.stdout.splitlines()[-1])


def sumo(program, *arguments):
    home = pytest.importorskip("sumo", reason="needs the package eclipse-sumo").SUMO_HOME
    return run(Path(home) / "bin" / program, *arguments, env=os.environ | {"SUMO_HOME": home})


def netconvert(configuration):
    """The root of the network that netconvert builds."""
    sumo("netconvert", "-c", configuration)
    return ElementTree.parse(configuration.with_suffix(".net.xml")).getroot()


def osmnx():
    return pytest.importorskip("osmnx", reason="needs the package osmnx")
