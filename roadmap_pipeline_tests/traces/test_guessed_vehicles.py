"""A column that is only guessed to name vehicles never satisfies `min_vehicles`."""

import pytest

from roadmap_pipeline.errors import SettingsError
from roadmap_pipeline.outputs.privacy import check_privacy
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline_tests.traces.reads import read_text
from roadmap_pipeline_tests.traces.writers import fleet

PRIVATE = ExportSettings(min_vehicles=2)


@pytest.mark.parametrize("stored_by", ["this release", "0.1.0"])
@pytest.mark.parametrize("name", ["id", "name", "Fuhre", "uid"])
def test_a_guess_is_refused(tmp_path, name, stored_by):
    tables = read_text(tmp_path, fleet().rename(columns={"vehicle_id": name}))
    if stored_by == "0.1.0":
        del tables["sources"]["vehicle_guessed"]
    with pytest.raises(SettingsError, match=f'"{name}" of export.csv is only guessed.*--vehicle-column'):
        check_privacy(tables, PRIVATE)
    check_privacy(tables, ExportSettings(min_vehicles=2, count_traces=True))


@pytest.mark.parametrize(("name", "stated"), [("IMEI", None), ("vehicle.id", None), ("id", "id")])
def test_a_plain_name_or_the_users_word_is_accepted(tmp_path, name, stated):
    tables = read_text(tmp_path, fleet().rename(columns={"vehicle_id": name}), vehicle_column=stated)
    assert not tables["sources"]["vehicle_guessed"].any()
    check_privacy(tables, PRIVATE)
