import numpy as np
import pytest

from roadmap_pipeline.errors import SettingsError
from roadmap_pipeline.geometry import projection


@pytest.mark.parametrize(
    ("lon", "lat", "given", "chosen"),
    [
        (23.7, 38.0, "EPSG:2100", "EPSG:2100"),  # a national grid at home
        (-118.4, 34.1, "EPSG:2229", "EPSG:32611"),  # feet
        (32.6, 0.3, "EPSG:3857", "EPSG:32636"),  # Web Mercator, even at the equator
        (30.0, 52.0, "EPSG:32632", "EPSG:32636"),  # a zone far from home
        (14.4, 50.1, "EPSG:5513", "EPSG:32633"),  # mirrored axes
        (-70.6, -33.4, "EPSG:4326", "EPSG:32719"),
        (180.0, 65.0, None, "EPSG:32601"),
    ],
)
def test_the_input_crs_is_kept_only_if_true_to_scale(lon, lat, given, chosen):
    assert projection.choose_metric_crs(lon, lat, given) == chosen


def test_the_chosen_crs_is_true_to_scale_anywhere():
    for lon, lat in np.random.default_rng(0).uniform([-180, -89], [180, 89], (20, 2)):
        assert projection.scale_error(projection.choose_metric_crs(lon, lat), lon, lat) < 0.0011


def test_the_middle_ignores_a_wild_fix_and_the_antimeridian():
    lon, lat = projection.middle_of(
        np.array([179.8, 179.9, -179.9, -179.8, 3]), np.array([-17, -17, -17, -17, 50.0])
    )
    assert abs(lon) == pytest.approx(179.9, abs=0.11) and lat == -17


def test_a_crs_has_one_name():
    names = ["epsg:32633", "32633", "WGS 84 / UTM zone 33N", "OGC:CRS84", "EPSG:4979", " Local"]
    assert list(map(projection.crs_name, names)) == [*["EPSG:32633"] * 3, *["EPSG:4326"] * 2, "local"]
    with pytest.raises(SettingsError, match="not a CRS for maps"):
        projection.crs_name("EPSG:4978")
