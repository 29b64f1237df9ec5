"""Settings of the scores."""

from pydantic import Field

from roadmap_pipeline.settings import Settings


class EvaluationSettings(Settings):
    held_out_share: float = Field(0.0, ge=0, le=0.5)
    """The share of traces to leave out of a second inference, and then match to its map. 0 skips this."""
    lane_sweep: bool = False
    """With lane labels, also score lane changes over a range of thresholds, for the ROC curve."""
