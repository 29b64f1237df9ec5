"""Settings of the `lane_tables` stage."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from roadmap_pipeline.settings import Settings


class LaneSettings(Settings):
    """How lanes are found and measured. "The paper" is Barmpounakis, Sauvin and Geroliminis (2020)."""

    lane_method: Literal["ridges", "jenks"] = "ridges"
    """Lanes as ridges of traffic followed along the road, or as the paper's Jenks classes per section."""
    change_method: Literal["decoding", "peaks"] = "decoding"
    """Changes from each vehicle's most likely lane sequence, or from the paper's peaks of azimuth."""

    min_lane_width_m: PositiveFloat = 2.5
    """The paper's narrowest lane."""
    max_lane_width_m: PositiveFloat = 4.0
    """The paper's widest lane."""
    min_vehicles: PositiveInt = 3
    """A lane that fewer vehicles use in a section is listed, but not counted as in use."""
    max_spread_m: PositiveFloat = 0.8
    """Lanes are resolved only if vehicles scatter less about their centres: a quarter of a usual lane."""
    unfitted_types: tuple[str, ...] = (
        "motorcycle",
        "moped",
        "scooter",
        "tricycle",
        "bicycle",
        "pedestrian",
        "animal",
    )
    """Vehicle types that travel between lanes. They are allocated, but do not shape the lanes."""

    switch_cost_m: PositiveFloat = 8.0
    """The evidence that a lane change needs, as metres driven on the line between two lanes' centres."""

    interval_s: PositiveFloat = 60.0
    """The duration of the cells in which flow, density, speed and queues are measured."""
    stretch_m: PositiveFloat = 50.0
    """Their length. Each section is divided into equal stretches of about this length."""

    azimuth_step_m: PositiveFloat = 3.0
    """The distance over which the peak detector takes azimuths (the paper's D)."""
    smoothing_m: PositiveFloat = 18.0
    """The span of the peak detector's LOESS; this and the next two are the paper's best model."""
    min_prominence_deg: PositiveFloat = 1.6
    """The least prominence of a peak of azimuth."""
    min_deviation_m: PositiveFloat = 1.0
    """The least lateral deviation under a peak of azimuth."""

    paper: ClassVar[Mapping[str, Any]] = {"lane_method": "jenks", "change_method": "peaks"}

    @property
    def lane_width_m(self) -> float:
        """The width assumed where no neighbouring lane shows it."""
        return (self.min_lane_width_m + self.max_lane_width_m) / 2

    @model_validator(mode="after")
    def _widths_are_in_order(self) -> Self:
        if self.min_lane_width_m >= self.max_lane_width_m:
            raise ValueError("min_lane_width_m must be less than max_lane_width_m")
        return self
