"""The last step of `inferred_map`: the traffic's own map, or a base with the roads that it lacks."""

import pandas as pd

from roadmap_pipeline.findings.settings import ChangeSettings
from roadmap_pipeline.graph.reading.maps import MapReader
from roadmap_pipeline.mapping.build import build_map
from roadmap_pipeline.mapping.settings import MapSettings
from roadmap_pipeline.settings import Tables


def build_or_extend(
    tables: Tables,
    settings: MapSettings,
    published: Tables | None = None,
    base: MapReader | None = None,
    change_settings: ChangeSettings | None = None,
) -> dict[str, pd.DataFrame]:
    """`change_settings` say how short a new road may be, and which were dismissed."""
    if base is None:
        return build_map(tables, settings, published)
    from roadmap_pipeline.extension.tables import extend

    source = base.read(tables)
    return extend(tables, build_map(tables, settings), source, change_settings or ChangeSettings(), published)
