import os
import subprocess
import sys

import pytest

CALLER = """
import logging
import numpy as np
from callee import OFFSET, scaled
from roadmap_pipeline.compute.kernels import kernel

@kernel
def total(value):
    return np.full(1, scaled(value) + OFFSET)

logging.basicConfig(level="INFO")
print(total(10)[0])
"""
CALLEE = """
from constants import FACTOR, OFFSET
from roadmap_pipeline.compute.kernels import inner_kernel

@inner_kernel
def scaled(value):
    return value * FACTOR
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE)
    (tmp_path / "constants.py").write_text("FACTOR, OFFSET = 2, 1")
    return tmp_path


def run(folder):
    """The kernel's result in a new process, and what was logged."""
    environment = os.environ | {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(folder / "cache")}
    done = subprocess.run(
        [sys.executable, "-B", folder / "caller.py"],
        env=environment,
        check=True,
        capture_output=True,
        text=True,
    )
    return int(done.stdout), done.stderr


def test_a_kernel_is_reused_until_what_it_inlines_from_another_file_changes(folder):
    assert run(folder)[0] == 21
    assert run(folder) == (21, "")
    (folder / "constants.py").write_text("FACTOR, OFFSET = 3, 1")
    assert run(folder)[0] == 31
    (folder / "callee.py").write_text(CALLEE.replace("*", "+"))
    assert run(folder)[0] == 14


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache is moved by XDG_CACHE_HOME")
def test_kernels_run_where_no_folder_can_be_written(folder):
    (folder / "__pycache__").touch()
    (folder / "cache").touch()
    result, logged = run(folder)
    assert result == 21
    assert logged.count("NUMBA_CACHE_DIR") == 1
