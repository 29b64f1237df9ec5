"""Writes the small workspace that this release leaves for every later one to open.

python -m roadmap_pipeline_tests.store.fixture
"""

import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

import roadmap_pipeline as api
from roadmap_pipeline_tests.fleets import define_fleet

FIXTURES = Path(__file__).with_name("fixtures")


def main():
    with tempfile.TemporaryDirectory() as folder:
        define_fleet(Path(folder))
        workspace = api.workspace(folder)
        workspace.run("fleet")
        dataset = workspace.dataset("fleet")
        (dataset.store / "digests.json").unlink(missing_ok=True)  # it names this machine's folders
        (dataset.output / "report.html").unlink()  # large, and the store holds it too
        print(shutil.make_archive(str(FIXTURES / f"workspace-{version('roadmap-pipeline')}"), "zip", folder))


if __name__ == "__main__":
    main()
