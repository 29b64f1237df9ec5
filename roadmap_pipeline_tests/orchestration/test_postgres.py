"""The team deployment of the manual, against a real PostgreSQL server on this machine."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from roadmap_pipeline_tests.fleets import copy_published, environment_for
from roadmap_pipeline_tests.orchestration.ui import free_port, running_ui

REPOSITORY = Path(__file__).parents[2]
PYTHON = REPOSITORY / ".venv-postgres" / "bin" / "python"
PROGRAMS = next(Path("/usr/lib/postgresql").glob("*/bin"), None)

pytestmark = pytest.mark.skipif(
    not (PROGRAMS and PYTHON.exists()), reason="needs PostgreSQL and dagster-postgres, which .ci/run installs"
)


@pytest.fixture
def address():
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            subprocess.run([PROGRAMS / program, "-D", "data", *arguments], user=user, cwd=folder, check=True)

        port = free_port()
        call("initdb", "--auth=trust", "--username=roadmap", "--no-sync", "--encoding=UTF8")
        call("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        try:
            yield f"roadmap@127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "stop", "-m", "immediate")


def test_the_terminal_and_the_ui_share_one_history(address, tmp_path):
    blocks = re.findall(r"```yaml\n(.*?)```", (REPOSITORY / "docs" / "dagster.md").read_text(), re.DOTALL)
    (tmp_path / "dagster.yaml").write_text(next(block for block in blocks if "postgres" in block))
    home, roadmap = copy_published(tmp_path / "home").home, [PYTHON, "-m", "roadmap_pipeline"]
    variables = {"DAGSTER_HOME": str(tmp_path), "DAGSTER_POSTGRES_URL": f"postgresql+psycopg2://{address}"}
    subprocess.run([*roadmap, "run", "fleet"], env=environment_for(home, **variables), check=True)
    with running_ui(home, command=roadmap, **variables) as ui:
        (first,) = ui.runs("published")
        again = {"parentRunId": first["id"], "strategy": "ALL_STEPS"}
        ui.mutate("launchRunReexecution(reexecutionParams: $it)", "ReexecutionParams", again)
        assert ui.finished_runs("dagster/parent_run_id", 1)["fleet"]["status"] == "SUCCESS"
    query = "SELECT count(*) FROM run_tags WHERE key = 'published' AND value = 'yes'"
    assert int(subprocess.check_output([PROGRAMS / "psql", f"postgresql://{address}", "-Atc", query])) == 2
    assert not list(tmp_path.rglob("*.db"))
