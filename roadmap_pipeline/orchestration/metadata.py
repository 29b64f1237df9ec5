"""What a materialization shows: counts, seconds, the columns and a picture."""

import base64
from typing import Any

import dagster as dg

from roadmap_pipeline.compute.atomic import atomic_write
from roadmap_pipeline.engine.stage import Stage
from roadmap_pipeline.store.database import reading
from roadmap_pipeline.store.versions import digest_of
from roadmap_pipeline.workspaces.run import DatasetRun


def metadata_of(run: DatasetRun, stage: Stage) -> dict[str, Any]:
    version, reused = run.outcomes[stage.name]
    main = version.tables[stage.name]
    path = run.versions.path(stage.name, version.version)
    metadata = {
        "reused": reused,
        "seconds": version.seconds,
        "dagster/partition_row_count": main.rows,
        "tables": ", ".join(f"{name}: {info.rows:,}" for name, info in version.tables.items()),
        "dagster/column_schema": dg.TableSchema.from_name_type_dict(main.columns),
        "version": version.version,
        "settings": dg.MetadataValue.json(version.settings),
        "file": dg.MetadataValue.path(path),
    }
    if stage.name == "evaluation_metrics":
        with reading(path) as connection:
            metadata |= connection.execute("SELECT metric, value FROM evaluation_metrics").fetchall()
    if stage.contents_table:
        metadata["published_in"] = dg.MetadataValue.path(run.plan.dataset.output)
    elif png := _picture(run, stage):
        image = f"![{stage.name}](data:image/png;base64,{base64.b64encode(png).decode()})"
        metadata["picture"] = dg.MetadataValue.md(image)
    return metadata


def _picture(run: DatasetRun, stage: Stage) -> bytes:
    """Drawn once for each version and privacy setting. Empty if the stage has nothing to show."""
    settings: Any = run.plan.settings["exports"]
    privacy = digest_of([settings.min_vehicles, settings.count_traces, settings.include_traces])
    path = run.plan.dataset.store / "pictures" / f"{run.outcomes[stage.name].version.version}-{privacy}.png"
    if not path.exists():
        from roadmap_pipeline.outputs.plots.stages import stage_picture

        png = stage_picture(stage.name, run.tables(stage), settings)
        with atomic_write(path) as draft:
            draft.write_bytes(png or b"")
    return path.read_bytes()
