import errno

import pytest

from roadmap_pipeline.compute.atomic import atomic_write
from roadmap_pipeline.errors import RoadmapError


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


def test_files_appear_together_and_only_at_the_end(tmp_path):
    with atomic_write(tmp_path / "a") as draft:
        draft.write_text("first")
        draft.with_name("b").write_text("second")
        assert not (tmp_path / "a").exists()
    assert contents(tmp_path) == {"a": "first", "b": "second"}


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), RoadmapError), (KeyboardInterrupt, KeyboardInterrupt)],
)
def test_a_fault_leaves_the_old_file_and_nothing_else(tmp_path, fault, raised):
    (tmp_path / "a").write_text("old")
    with pytest.raises(raised), atomic_write(tmp_path / "a") as draft:
        draft.write_text("ha")
        raise fault
    assert contents(tmp_path) == {"a": "old"}


def test_nothing_moves_if_one_of_the_files_has_no_place(tmp_path):
    (tmp_path / "b").mkdir()
    with pytest.raises(RoadmapError, match="is a folder"), atomic_write(tmp_path / "a") as draft:
        draft.write_text("first")
        draft.with_name("b").write_text("second")
    assert contents(tmp_path) == {"b": False}
