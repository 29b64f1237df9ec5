"""What a materialization shows: counts, seconds, columns, files, scores and a picture."""

import base64
from typing import Any

import dagster as dg

from roadmap_pipeline.compute.atomic import atomic_write
from roadmap_pipeline.engine.stage import Stage
from roadmap_pipeline.orchestration.columns import DESCRIPTIONS
from roadmap_pipeline.store.versions import digest_of
from roadmap_pipeline.workspaces.run import DatasetRun

SCORE_DIGITS = 3


def metadata_of(run: DatasetRun, stage: Stage) -> dict[str, Any]:
    version, reused = run.outcomes[stage.name]
    main = version.tables[stage.name]
    columns = [dg.TableColumn(name, kind, DESCRIPTIONS.get(name)) for name, kind in main.columns.items()]
    metadata = publication_of(run, stage) | {
        "reused": reused,
        "seconds": 0.0 if reused else round(version.seconds, 1),
        "computed": f"{version.created:%Y-%m-%d %H:%M} UTC, in {version.seconds:.1f} s",
        "dagster/partition_row_count": main.rows,
        "tables": ", ".join(f"{name}: {info.rows:,}" for name, info in version.tables.items()),
        "dagster/column_schema": dg.TableSchema(columns),
        "version": version.version,
        "settings": dg.MetadataValue.json(version.settings),
        "file": dg.MetadataValue.path(run.versions.path(stage.name, version.version)),
    }
    if "metric" in main.columns:
        # The UI plots one line for each name, so each dataset needs names of its own.
        scores = run.versions.rows(version, f"SELECT metric, round(value, {SCORE_DIGITS}) FROM {stage.name}")
        metadata |= {f"{run.plan.dataset.name}: {metric}": value for metric, value in scores}
    if stage.contents_table:
        files = run.versions.rows(version, f"SELECT file FROM {stage.name}")
        metadata["files"] = ", ".join(name for (name,) in files)
    elif png := _picture(run, stage):
        image = f"![{stage.name}](data:image/png;base64,{base64.b64encode(png).decode()})"
        metadata["picture"] = dg.MetadataValue.md(image)
    return metadata


def publication_of(run: DatasetRun, stage: Stage) -> dict[str, Any]:
    """Whether the stage's version is published. While that is open, it says nothing that could turn false."""
    if not run.is_published(stage.name):
        if why := run.why_unpublished:
            return {"published": f"no: {why}"}
        return {"publication": "Follows when report is made. The run's tag `published` says whether it was."}
    folder = {"published_in": dg.MetadataValue.path(run.plan.dataset.output)}
    return {"published": "yes"} | (folder if stage.contents_table else {})


def _picture(run: DatasetRun, stage: Stage) -> bytes:
    """Drawn once for each version and privacy setting. Empty if the stage has nothing to show."""
    settings: Any = run.plan.settings["exports"]
    privacy = digest_of([settings.min_vehicles, settings.count_traces, settings.include_traces])
    path = run.versions.pictures_folder / f"{run.outcomes[stage.name].version.version}-{privacy}.png"
    if not path.exists():
        from roadmap_pipeline.outputs.plots.stages import stage_picture

        png = stage_picture(stage.name, run.tables(stage), settings)
        with atomic_write(path) as draft:
            draft.write_bytes(png or b"")
    return path.read_bytes()
