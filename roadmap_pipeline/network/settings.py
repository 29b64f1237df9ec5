"""Settings of `inferred_map`."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import NonNegativeInt

from roadmap_pipeline.settings import Settings


class MapSettings(Settings):
    rounds: NonNegativeInt = 5
    """Rounds of matching the traces and adding what they need. With 0, the strokes are the map as they are."""

    paper: ClassVar[Mapping[str, Any]] = {"rounds": 0}
