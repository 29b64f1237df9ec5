"""Settings of the findings."""

from pydantic import PositiveFloat, PositiveInt

from roadmap_pipeline.settings import Settings


class ChangeSettings(Settings):
    min_passes: PositiveInt = 5
    """Fewer passes can be one driver's mistake or one receiver's bad day."""
    min_length_m: PositiveFloat = 40.0
    """Maps differ over less than this at most junctions, by how they draw the corners."""
    tolerance_m: PositiveFloat | None = None
    """A road is in place within this distance. None derives it from how closely the two maps agree."""
    dismissed: tuple[str, ...] = ()
    """Findings to leave out, as `roadmap dismiss` records them, or as bare ids."""
