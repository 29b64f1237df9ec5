"""Settings of the oriented points that `point_clusters` clusters."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from roadmap_pipeline.settings import Settings


class HeadingSettings(Settings):
    working_passes: PositiveInt | None = 24
    """Where more passes than this share a place, shape the map from a weighted sample of about this many."""
    clustered_passes: PositiveInt | None = 12
    """Of those, cluster about this many in each place and direction."""
    heading_rounds: NonNegativeInt = 3
    """Rounds of re-estimating headings from the cloud of fixes. With 0, the step to the next fix decides."""
    heading_reach_m: PositiveFloat = 45.0
    """How far along a road a fix tells of its heading, as a standard deviation."""
    fill_step_m: PositiveFloat | None = 10.0
    """Fill steps that follow a road with up to 30 points this far apart, so that sparse traces cluster."""

    paper: ClassVar[Mapping[str, Any]] = {
        "working_passes": None,
        "clustered_passes": None,
        "heading_rounds": 0,
        "fill_step_m": None,
    }
