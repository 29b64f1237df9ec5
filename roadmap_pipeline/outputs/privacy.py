"""What may leave the store when roads used by few vehicles must stay unknown."""

from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.settings import Tables


def publishable(tables: Tables, settings: ExportSettings) -> Tables:
    if settings.min_vehicles is None:
        return tables
    raise NotImplementedError
