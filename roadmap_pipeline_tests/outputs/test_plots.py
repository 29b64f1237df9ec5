import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from PIL import Image

from roadmap_pipeline.engine.stages import up_to
from roadmap_pipeline.outputs.export.writing import export_map
from roadmap_pipeline.outputs.plots import colours
from roadmap_pipeline.outputs.plots.canvas import BAND_PX
from roadmap_pipeline.outputs.plots.stages import stage_picture
from roadmap_pipeline_tests.outputs.tiny_map import with_findings


def pixels_in(png, colour):
    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))
    return (np.abs(pixels - 255 * np.array(to_rgb(colour))).max(axis=-1) < 20).sum()


@pytest.mark.parametrize("stage", [stage.name for stage in up_to("inferred_map")])
def test_each_stage_has_a_small_picture_with_something_in_it(town, stage):
    png = stage_picture(stage, town)
    assert len(png) < 150_000
    sheet = np.asarray(Image.open(io.BytesIO(png)).convert("L"))[BAND_PX:-BAND_PX]
    assert 0.003 < (sheet < 200).mean() < 0.3


def test_the_exported_picture_shows_each_kind_of_direction(tiny, tmp_path):
    (path,) = export_map(tiny, tmp_path / "m.png")
    assert all(pixels_in(path.read_bytes(), colour) > 2000 for colour in colours.DIRECTIONS.values())


def test_findings_are_drawn_and_files_have_no_picture(tiny):
    assert pixels_in(stage_picture("changes", with_findings(tiny)), colours.DISTINCT[2]) > 1000
    assert stage_picture("exports", tiny) is None


def test_a_stray_fix_does_not_shrink_the_picture(tiny):
    fixes = pd.concat([tiny["raw_traces"]] * 2, ignore_index=True)
    before = pixels_in(stage_picture("raw_traces", tiny | {"raw_traces": fixes}), colours.PAPER)
    fixes.loc[0, "x"] += 500_000
    after = pixels_in(stage_picture("raw_traces", tiny | {"raw_traces": fixes}), colours.PAPER)
    assert after == pytest.approx(before, rel=0.005)


def test_stages_that_found_nothing_still_have_a_picture(town):
    nothing = {name: table[:0] for name, table in town.items()}
    assert all(stage_picture(stage.name, nothing).startswith(b"\x89PNG") for stage in up_to("inferred_map"))
