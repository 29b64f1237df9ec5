"""What goes into the exports, the pictures and the report."""

from typing import Annotated

from pydantic import Field, PositiveInt

from roadmap_pipeline.outputs.formats import Format
from roadmap_pipeline.settings import Settings


class ExportSettings(Settings):
    formats: Annotated[tuple[Format, ...], Field(min_length=1)] = ("gpkg",)
    """The formats that each run of a dataset writes."""

    include_traces: bool = False
    """Privacy: show single traces, the input's ids and exact times in the report, pictures and exports."""

    min_vehicles: PositiveInt | None = None
    """Privacy: leave out every road that fewer vehicles used, and all fixes. Overrides `include_traces`."""

    count_traces: bool = False
    """Let `min_vehicles` count traces where the input has no vehicle ids; one vehicle may make many."""

    open_unsure_oneways: bool = False
    """Let routers drive both ways on roads that were seen one way only but are not surely one-way."""

    turn_restrictions: bool = False
    """Ban the turns that heavy traffic never made. Off, since a fleet never makes most legal turns."""

    basemap_url: Annotated[str, Field(pattern=r"^https?://[\w.:-]+/\S*$")] = (
        "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
    )
    """The raster tiles that the report shows once its reader switches the street basemap on."""

    basemap_credit: str = "© OpenStreetMap contributors"
    """The credit shown with those tiles."""

    @property
    def shows_traces(self) -> bool:
        return self.include_traces and self.min_vehicles is None
