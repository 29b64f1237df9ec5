"""Settings of `split_traces`."""

from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator, model_validator

from roadmap_pipeline.settings import Settings

MIN_TILE_M = 500


class SplitSettings(Settings):
    since: date | None = None
    """Leave out fixes before this day (UTC)."""
    until: date | None = None
    """Leave out fixes after this day (UTC)."""
    window_days: PositiveFloat | None = None
    """Keep only this many days, counted back from the newest day of traffic, so that closed roads fade."""
    drop_stopped: bool = True
    """Leave out the fixes of standing vehicles, whose jitter would draw roads."""
    drop_rounded: bool = True
    """Leave out traces whose degrees are rounded to three decimals, about 100 m, which would draw a grid."""
    drop_spikes: bool = True
    """Leave out single outliers, as multipath causes."""
    min_step_m: NonNegativeFloat = 8.0
    """Thin each trace to fixes this far apart: over a shorter step, noise decides the heading."""
    max_step_m: PositiveFloat = 300.0
    """Past this, the line between two fixes no longer follows a road (Qiu and Wang, section 3)."""
    max_step_ratio: NonNegativeFloat = 5.0
    """Allow steps of this many times `step_m` where that is longer, as sparse traces need."""
    max_straight_step_m: NonNegativeFloat = 1000.0
    """Allow steps this long where they run straight on: some loggers record only when the heading changes."""
    join_tunnels: bool = True
    """Where many traces lose and regain their fixes at the same two places, take that for a tunnel."""
    max_gap_s: PositiveFloat | Literal["auto"] | None = "auto"
    """Split where a vehicle moved on unrecorded for longer. `auto` is 180, or 2.5 usual intervals if more."""
    noise_m: PositiveFloat | None = None
    """Sideways spread of passes along one road, as a standard deviation. Measured if not given."""
    step_m: PositiveFloat | None = None
    """Median distance between consecutive fixes after thinning. Measured if not given."""
    zoom: Annotated[float, Field(ge=1, le=10)] | None = None
    """The mapping's lengths and `min_step_m` are divided by this, for a small site. Chosen if not given."""
    tile_m: NonNegativeFloat | None = None
    """Side of the tiles that the map is made in: 500 or more, or 0 for one tile. Chosen if not given."""

    paper: ClassVar[Mapping[str, Any]] = {
        "drop_stopped": False,
        "drop_spikes": False,
        "min_step_m": 0.0,
        "max_step_ratio": 0.0,
        "max_straight_step_m": 0.0,
        "join_tunnels": False,
        "zoom": 1.0,
        "max_gap_s": None,
    }

    @field_validator("tile_m")
    @classmethod
    def _tile_outgrows_halo(cls, tile_m: float | None) -> float | None:
        if tile_m and tile_m < MIN_TILE_M:
            raise ValueError(
                f"so small a tile is nearly all halo; give {MIN_TILE_M} m or more, or 0 for one tile"
            )
        return tile_m

    @model_validator(mode="after")
    def _dates_in_order(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError(f"since ({self.since}) is after until ({self.until}); swap them")
        return self
