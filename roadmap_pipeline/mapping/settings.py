"""Settings of `inferred_map`."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import Field, PositiveFloat

from roadmap_pipeline.settings import Settings


class MapSettings(Settings):
    rounds: Annotated[int, Field(ge=0, le=30)] = 6
    """At most this many rounds add what the traces need. With 0, the strokes are the map."""

    caution: PositiveFloat = 1.0
    """Multiplies the odds that a road needs. Raise it for fewer false roads and fewer rare ones."""

    paper: ClassVar[Mapping[str, Any]] = {"rounds": 0}
