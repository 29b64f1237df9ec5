"""The base class of every step's settings, and the shape in which stages exchange tables."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict

if TYPE_CHECKING:
    import pandas as pd

Tables: TypeAlias = Mapping[str, "pd.DataFrame"]
"""Tables by name. Names are unique across stages, and a stage's main table has the stage's name."""

Mode: TypeAlias = Literal["drive", "walk"]
"""How the traces travel, which decides the ways of a map that they may use."""


class Settings(BaseModel):
    """Frozen, validated values for one stage. The docstring under a field is its description."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    paper: ClassVar[Mapping[str, Any]] = {}
    """The values that `--preset paper` puts in place of the defaults."""


def mode_of(tables: Tables) -> Mode:
    """The mode that the traces were read with. A map from a file does not say, and is for driving."""
    return tables["site"]["mode"].item() if "site" in tables and "mode" in tables["site"] else "drive"
