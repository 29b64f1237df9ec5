"""The demo's datasets. Their definitions are those that the repository ships under `data/`."""

from pathlib import Path

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.store.layout import Dataset
from roadmap_pipeline.workspaces.definition import Definition

DEMO_DATASETS = {
    "demo_town": Definition(sources=("traces.csv",), base="reference.geojson", sample="town"),
    "demo_drone": Definition(sources=("traces.csv",), labels="labels", sample="drone"),
}


def define_samples(home: Path) -> list[str]:
    """Write the definitions that the workspace lacks, and return the datasets' names."""
    for name, definition in DEMO_DATASETS.items():
        folder = Dataset(home, name).folder
        if not any(folder.glob("[!.]*")):
            definition.write(folder)
        elif Definition.read(folder).sample != definition.sample:
            raise InputError(
                f"{folder} holds a dataset of your own. Rename it, or run the demo in another folder."
            )
    return list(DEMO_DATASETS)
