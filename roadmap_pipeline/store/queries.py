"""SQL over a dataset's stages and their lineage."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING

import duckdb

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.store.database import DamagedFileError, connect, first_line, identifier, literal
from roadmap_pipeline.store.layout import Dataset
from roadmap_pipeline.store.lineage import lineage_frame, stages_under
from roadmap_pipeline.store.parts import select_table

if TYPE_CHECKING:
    import pandas as pd

LINEAGE_FILES = """
    CREATE VIEW lineage_files AS
    SELECT lineage.stage, lineage.version, roles.key AS role, files.key AS file, files.value ->> '$' AS sha256
    FROM lineage JOIN _lineage AS reader ON reader.version IN (SELECT unnest(lineage.made_from)),
        json_each(reader.files) AS roles, json_each(roles.value) AS files"""


def run_query(dataset: Dataset, chosen: Mapping[str, str], query: str) -> "pd.DataFrame":
    """The query's rows, with geometry as WKT. A damaged stage stops only the queries that need it."""
    with connect() as connection:
        damage = [fault for stage in chosen if (fault := _attach(connection, dataset, stage, chosen[stage]))]
        if "lineage" in query.lower():
            _add_lineage(connection, dataset)
        try:
            relation = connection.sql(query)
            if relation is None:
                raise InputError("The statement gives no rows. Write a query, such as SELECT * FROM edges.")
            return _with_text_geometry(relation).df()
        except duckdb.Error as error:
            raise InputError("\n".join([str(error), *damage])) from error


def _attach(connection: duckdb.DuckDBPyConnection, dataset: Dataset, stage: str, version: str) -> str | None:
    """Give each of the version's tables a view, or else say why not."""
    versions, alias = dataset.versions, identifier(f"_{stage}")
    try:
        tables = versions.get(stage, version).tables
        connection.execute(f"ATTACH {literal(versions.path(stage, version))} AS {alias} (READ_ONLY)")
        for name, info in tables.items():
            select = select_table(f"{alias}.{identifier(name)}", info, versions.parts_folder)
            connection.execute(f"CREATE VIEW {identifier(name)} AS {select}")
    except (DamagedFileError, duckdb.Error) as error:
        return f"The stage {stage} is damaged: {first_line(error)}"
    if stage == "inferred_map":
        connection.execute("CREATE VIEW edges AS FROM inferred_map")
    return None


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
