"""SQL over a dataset's stages and their lineage."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING

import duckdb

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.store.database import (
    DamagedFileError,
    attach,
    connect,
    first_line,
    identifier,
    refuse_if_locked,
)
from roadmap_pipeline.store.frames import select_table
from roadmap_pipeline.store.layout import Dataset
from roadmap_pipeline.store.stored_tables import WAS_FREED
from roadmap_pipeline.store.versions import Version, Versions, lineage_frame
from roadmap_pipeline.workspaces.lineage import stages_under

if TYPE_CHECKING:
    import pandas as pd

LINEAGE_FILES = """
    CREATE VIEW lineage_files AS
    SELECT lineage.stage, lineage.version, roles.key AS role, files.key AS file, files.value ->> '$' AS sha256
    FROM lineage JOIN _lineage AS reader ON reader.version IN (SELECT unnest(lineage.made_from)),
        json_each(reader.files) AS roles, json_each(roles.value) AS files"""


def run_query(dataset: Dataset, chosen: Mapping[str, str], query: str) -> "pd.DataFrame":
    """The query's rows, with geometry as WKT. A damaged stage stops only the queries that need it."""
    with ExitStack() as cleanup, connect() as connection:
        notes = []
        for stage, version in chosen.items():
            try:
                found = dataset.versions.get(stage, version)
                _add_stage(connection, dataset.versions, found, cleanup)
                notes += [f"The table {name} {WAS_FREED}" for name in found.freed if name in query.lower()]
            except (DamagedFileError, duckdb.Error) as error:
                refuse_if_locked(error)
                notes.append(f"The stage {stage} is damaged: {first_line(error)}")
        if "lineage" in query.lower():
            _add_lineage(connection, dataset)
        try:
            relation = connection.sql(query)
            if relation is None:
                raise InputError("The statement gives no rows. Write a query, such as SELECT * FROM edges.")
            return _with_text_geometry(relation).df()
        except duckdb.Error as error:
            refuse_if_locked(error)
            raise InputError("\n".join([str(error), *notes])) from error


def _add_stage(
    connection: duckdb.DuckDBPyConnection, versions: Versions, version: Version, cleanup: ExitStack
) -> None:
    """Give each of the version's tables a view of its name."""
    alias = identifier(f"_{version.stage}")
    if version.stored_tables:
        attach(connection, versions.file_of(version), alias, cleanup)
    for name, info in version.stored_tables.items():
        select = select_table(f"{alias}.{identifier(name)}", info, versions.parts_folder)
        connection.execute(f"CREATE VIEW {identifier(name)} AS {select}")
    if version.stage == "inferred_map":
        connection.execute("CREATE VIEW edges AS FROM inferred_map")


def _add_lineage(connection: duckdb.DuckDBPyConnection, dataset: Dataset) -> None:
    """Every kept version. Opening them all takes time, so only the queries that name them pay for it."""
    kept, published = dataset.versions.all(), dataset.read_state().published.values()
    frame = lineage_frame(kept).assign(
        published=[each.version in published for each in kept],
        made_from=[list(stages_under(each).values()) for each in kept],
        files=[json.dumps(each.files) for each in kept],
    )
    connection.register("_lineage", frame)
    connection.execute("CREATE VIEW lineage AS SELECT * EXCLUDE files FROM _lineage")
    connection.execute(LINEAGE_FILES)


def _with_text_geometry(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    columns = [
        f"{'st_astext' if str(kind).startswith('GEOMETRY') else ''}(#{number}) AS {identifier(name)}"
        for number, (name, kind) in enumerate(zip(relation.columns, relation.types, strict=True), start=1)
    ]
    return relation.project(", ".join(columns))
