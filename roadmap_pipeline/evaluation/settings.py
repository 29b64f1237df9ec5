"""Settings of the scores and of the findings."""

from pydantic import Field, PositiveFloat, PositiveInt

from roadmap_pipeline.settings import Settings


class EvaluationSettings(Settings):
    held_out_share: float = Field(0.0, ge=0, le=0.5)
    """The share of traces to leave out of a second inference, and then match to its map. 0 skips this."""
    lane_sweep: bool = False
    """With lane labels, also score lane changes over a range of thresholds, for the ROC curve."""


class ChangeSettings(Settings):
    min_passes: PositiveInt = 5
    """Fewer passes can be one driver's mistake or one receiver's bad day."""
    min_length_m: PositiveFloat = 40.0
    """Maps differ over less than this at most junctions, by how they draw the corners."""
    tolerance_m: PositiveFloat | None = None
    """A road is in place within this distance. None derives it from how closely the two maps agree."""
    dismissed: tuple[str, ...] = ()
    """Findings to leave out, as `roadmap dismiss` records them, or as bare ids."""
