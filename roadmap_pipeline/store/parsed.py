"""Source files as parsed, kept in parts, so that adding a day's file parses that file alone."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from roadmap_pipeline.settings import Tables
from roadmap_pipeline.store.database import DamagedFileError, identifier, reading, write_database
from roadmap_pipeline.store.frames import TableInfo, to_arrow, to_frame
from roadmap_pipeline.store.plan import Plan, stage_code_version
from roadmap_pipeline.store.versions import digest_of
from roadmap_pipeline.traces.settings import ParseSettings, ReadSettings
from roadmap_pipeline.traces.sources import Source

log = logging.getLogger(__name__)

BATCH_BYTES = 8 * 2**20
"""Smaller files share a part. When one of them changes, parsing the others again takes under a second."""


class ParsedSources:
    """The parts that hold a plan's sources."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.folder = plan.dataset.store / "parsed"
        self._settings: ParseSettings = cast(ReadSettings, plan.settings["raw_traces"]).for_parsing()
        how = digest_of([stage_code_version(plan.stages[0]), self._settings.model_dump(mode="json")])
        self._sources = {digest_of([how, each.name, plan.source_digest(each)]): each for each in plan.sources}

    def usable(self) -> dict[Path, list[str]]:
        """The stored parts all of whose files are still sources, unchanged; no file is in two of them."""
        parts, waiting = {}, set(self._sources)
        for path in sorted(self.folder.glob("*.duckdb")):
            keys = _keys_in(path)
            if keys and waiting.issuperset(keys):
                parts[path] = keys
                waiting.difference_update(keys)
        return parts

    def __iter__(self) -> Iterator[Tables]:
        """Every part's tables, parsing and storing the files that no part holds."""
        waiting = dict(self._sources)
        for path, keys in self.usable().items():
            try:
                yield _read(path)
            except DamagedFileError:
                path.unlink()
            else:
                for key in keys:
                    del waiting[key]
        if waiting:
            log.info("Parsing %d of %d source files", len(waiting), len(self._sources))
        yield from map(self._parse, _batches(waiting))

    def _parse(self, batch: dict[str, Source]) -> Tables:
        import pyarrow as pa

        from roadmap_pipeline.traces.reading import parse_sources

        try:
            tables = parse_sources(list(batch.values()), self._settings)
        finally:
            self._plan.digests.check_unchanged(file for source in batch.values() for file in source.files)
        infos = {name: TableInfo.of(frame).model_dump() for name, frame in tables.items()}
        contents = pa.table({"sources": [json.dumps(list(batch))], "tables": [json.dumps(infos)]})
        stored = {name: to_arrow(frame) for name, frame in tables.items()}
        write_database(self.folder / f"{digest_of(list(batch))}.duckdb", stored | {"contents": contents})
        return tables


def _batches(sources: dict[str, Source]) -> Iterator[dict[str, Source]]:
    batch: dict[str, Source] = {}
    filled_bytes = 0
    for key, source in sources.items():
        size_bytes = source.path.stat().st_size
        if batch and filled_bytes + size_bytes > BATCH_BYTES:
            yield batch
            batch, filled_bytes = {}, 0
        batch[key] = source
        filled_bytes += size_bytes
    if batch:
        yield batch


def _keys_in(path: Path) -> list[str]:
    try:
        with reading(path) as connection:
            return json.loads(connection.execute("SELECT sources FROM contents").fetchall()[0][0])
    except DamagedFileError:
        return []


def _read(path: Path) -> Tables:
    with reading(path) as connection:
        infos = json.loads(connection.execute("SELECT tables FROM contents").fetchall()[0][0])
        return {
            name: to_frame(connection.sql(f"FROM {identifier(name)}"), TableInfo(**info))
            for name, info in infos.items()
        }
