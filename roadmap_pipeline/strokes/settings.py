"""Settings of the four stages of Qiu and Wang (2016). The paper's symbols are in brackets."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from roadmap_pipeline.settings import Settings
from roadmap_pipeline.traces.headings.settings import HeadingSettings

AngleDeg = Annotated[float, Field(gt=0, le=180)]
Share = Annotated[float, Field(gt=0, le=1)]


class _Progressive(Settings):
    """A step that runs in rounds, each allowing a wider angle than the one before."""

    first_angle_deg: AngleDeg = 10.0
    """In the first round, headings differ by at most this (alpha for points, beta for clusters)."""
    last_angle_deg: AngleDeg = 20.0
    """The same in the last round."""
    angle_step_deg: Annotated[float, Field(ge=0.1)] = 10.0
    """How much the angle widens from round to round."""

    @property
    def angles_deg(self) -> list[float]:
        rounds = math.ceil(round((self.last_angle_deg - self.first_angle_deg) / self.angle_step_deg, 6))
        return [self.first_angle_deg + n * self.angle_step_deg for n in range(rounds)] + [self.last_angle_deg]

    @model_validator(mode="after")
    def _angles_widen(self) -> Self:
        if self.first_angle_deg > self.last_angle_deg:
            raise ValueError(
                f"first_angle_deg ({self.first_angle_deg:g}) is above "
                f"last_angle_deg ({self.last_angle_deg:g}); lower the first or raise the last"
            )
        return self


class ClusterSettings(_Progressive, HeadingSettings):
    radius_m: Annotated[float, Field(ge=1)] = 15.0
    """Points this near are neighbours: the width of four lanes (epsilon)."""
    min_traces: Annotated[int, Field(ge=1, le=1000)] = 3
    """A core point has this many traces among its neighbours, its own included (MinLns)."""
    recount_after_m: PositiveFloat | None = 1000.0
    """A trace counts as a new one each time it has driven this far: one truck can show a haul road."""
    min_length_m: PositiveFloat = 40.0
    """Shorter clusters are released (MinLen)."""
    max_skew_deg: AngleDeg = 10.0
    """Clusters whose long axis is further than this from their mean heading are released (MaxDoOs)."""
    ribbon_half_width_m: Annotated[float, Field(ge=1)] | None = 8.0
    """Cut clusters into ribbons of this half-width, or twice the noise if more, so that forks come apart."""
    ribbon_bend_deg: Annotated[float, Field(gt=0, le=45)] = 30.0
    """A ribbon ends where it has turned this far from its start: Lowess needs a nearly straight cluster."""

    paper: ClassVar[Mapping[str, Any]] = {
        **HeadingSettings.paper,
        "first_angle_deg": 1.0,
        "last_angle_deg": 30.0,
        "angle_step_deg": 1.0,
        "min_traces": 2,
        "recount_after_m": None,
        "min_length_m": 15.0,
        "max_skew_deg": 5.0,
        "ribbon_half_width_m": None,
    }


class CenterlineSettings(Settings):
    span_m: PositiveFloat = 60.0
    """Each local regression takes as many knots as this length holds on average (dSpan)."""
    min_knots: Annotated[int, Field(ge=2)] = 6
    """And at least this many: a quiet road has so few in a span that the line would zigzag through them."""
    knot_step_m: Annotated[float, Field(ge=0.1)] = 10.0
    """Points are averaged into knots this far apart, so that Lowess costs the same however busy the road."""
    fit_step_m: Annotated[float, Field(ge=0.1)] = 35.0
    """Regress at the last knot within this distance of the one before, and interpolate between."""
    robust_rounds: NonNegativeInt = 1
    """Fits after the first, each with less weight on the outliers of the one before."""
    sigma_of: Literal["offsets", "distances"] = "offsets"
    """Take the MAD of signed offsets, or of distances as Equation 1 does, which gives about 0.6 of sigma."""
    min_sigma_m: PositiveFloat = 1.0
    """No line is known better than this, although one through a handful of points fits them exactly."""

    paper: ClassVar[Mapping[str, Any]] = {
        "span_m": 10.0,
        "min_knots": 20,
        "knot_step_m": 1.0,
        "fit_step_m": 5.0,
        "robust_rounds": 4,
        "sigma_of": "distances",
    }


class TopologySettings(Settings):
    candidates: Annotated[int, Field(ge=1, le=100)] = 3
    """A point may be matched to this many of its nearest centerlines."""
    sigma_quantile: Share = 0.9
    """Emissions take this quantile of the centerlines' sigmas. At 1, one wide cluster sets it for all."""
    reach_sigmas: PositiveFloat = 3.0
    """Centerlines further from a point than this many sigmas are no candidates."""
    max_turn_deg: AngleDeg = 45.0
    """Nor are centerlines that run further than this from the point's heading."""
    unseen_probability: Annotated[float, Field(ge=0, le=1)] = 0.01
    """Of a transition that no trace made between clusters. At 0 a route breaks there."""

    paper: ClassVar[Mapping[str, Any]] = {
        "candidates": 10,
        "sigma_quantile": 1.0,
        "reach_sigmas": 6.0,
        "max_turn_deg": 180.0,
        "unseen_probability": 0.0,
    }


class StrokeSettings(_Progressive):
    farthest_share: Share = 0.02
    """A line's distance from the grouped line is the mean over this share of its vertices (alpha)."""
    tolerance_sigmas: PositiveFloat = 1.5
    """The two lines' distances may add up to this many times the sum of their sigmas."""
    max_gap_m: NonNegativeFloat = 30.0
    """Clusters further apart than this are not grouped, although routes lead from one to the other."""
    proximity_m: NonNegativeFloat = 5.0
    """The final pass tries clusters this near to each other, whether or not a route connects them."""
    max_jog_m: PositiveFloat | None = 5.0
    """Lines that follow each other are not grouped if their ends miss each other sideways by more."""
    min_traces: PositiveInt = 1
    """Strokes matched by fewer traces are dropped. By default the clustering has already counted passes."""
    match_again: bool = False
    """Count those traces by matching them to the strokes, not from their matches to the clusters."""

    paper: ClassVar[Mapping[str, Any]] = {
        "last_angle_deg": 60.0,
        "tolerance_sigmas": 6.0,
        "max_gap_m": 100.0,
        "proximity_m": 100.0,
        "max_jog_m": None,
        "min_traces": 3,
        "match_again": True,
    }
