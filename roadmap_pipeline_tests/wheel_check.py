"""Builds the wheel, installs it alone in a new environment, and uses it from an empty folder.

make wheel-check            with the pinned versions of the dependencies
make wheel-check-lowest     with the lowest that pyproject.toml allows
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from roadmap_pipeline_tests.fleets import STAGE_NAMES, environment_for
from roadmap_pipeline_tests.orchestration.ui import running_ui

REPOSITORY = Path(__file__).parents[1]


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


def install_wheel(folder, lowest):
    """Returns the path of the installed command."""
    environment = folder / "environment"
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", folder, REPOSITORY)
    uv("venv", "--python", sys.executable, environment)
    if lowest:
        versions = [
            "--resolution",
            "lowest-direct",
            "--only-binary",
            ":all:",
            "-r",
            REPOSITORY / "pyproject.toml",
        ]
    else:
        versions = ["-c", REPOSITORY / "constraints.txt"]
    uv("pip", "install", "--python", environment, *versions, *folder.glob("*.whl"))
    return shutil.which("roadmap", path=environment / ("Scripts" if sys.platform == "win32" else "bin"))


def main():
    with tempfile.TemporaryDirectory() as scratch:
        roadmap, home = install_wheel(Path(scratch), "lowest" in sys.argv), Path(scratch) / "empty"
        home.mkdir()
        for arguments in (["demo"], ["infer", "data/demo_town/traces.csv", "-o", "town.osm.pbf"]):
            subprocess.run([roadmap, *arguments], cwd=home, env=environment_for(home), check=True)
        for name in (
            "town.osm.pbf",
            "output/demo_town/report.html",
            "output/demo_drone/lanes/lane_changes.csv",
        ):
            assert (home / name).stat().st_size > 0, name
        with running_ui(home, command=[roadmap]) as ui:
            assert sorted(ui.asset_names()) == sorted(STAGE_NAMES)
    print("The wheel works: demo, infer and ui.")


if __name__ == "__main__":
    main()
