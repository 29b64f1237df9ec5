"""Source files as parsed, kept in parts, so that adding a day's file parses that file alone."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from roadmap_pipeline.engine.plan import Plan
from roadmap_pipeline.settings import Settings, Tables
from roadmap_pipeline.store.database import DamagedFileError, reading
from roadmap_pipeline.store.frames import read_frames, write_frames
from roadmap_pipeline.store.versions import digest_of
from roadmap_pipeline.traces.settings import ParseSettings, ReadSettings
from roadmap_pipeline.traces.sources import Source, in_batches

log = logging.getLogger(__name__)


class ParsedSources:
    """The parts that hold a plan's sources."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.folder = plan.dataset.versions.parsed_folder
        (reader,) = (stage for stage in plan.stages if not stage.reads)
        self._settings: ParseSettings = cast(ReadSettings, plan.settings[reader.name]).for_parsing()
        recipe = plan.recipe(reader)
        how = digest_of([recipe.code_version, recipe.libraries, self._settings.model_dump(mode="json")])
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

    def combined(self, settings: Settings) -> dict[str, Any]:
        """The first stage's tables."""
        from roadmap_pipeline.traces.combining import combine_parts

        return combine_parts(self._parts(), cast(ReadSettings, settings))

    def _parts(self) -> Iterator[Tables]:
        """Every part's tables, parsing and storing the files that no part holds."""
        waiting = dict(self._sources)
        for path, keys in self.usable().items():
            try:
                yield read_frames(path)
            except DamagedFileError:
                path.unlink()
            else:
                for key in keys:
                    del waiting[key]
        if waiting:
            log.info("Parsing %d of %d source files", len(waiting), len(self._sources))
        key_of = {source: key for key, source in waiting.items()}
        for batch in in_batches(key_of):
            yield self._parse({key_of[source]: source for source in batch})

    def _parse(self, batch: dict[str, Source]) -> Tables:
        from roadmap_pipeline.traces.parsing import parse_sources

        try:
            tables = parse_sources(list(batch.values()), self._settings)
        finally:
            self._plan.digests.check_unchanged(file for source in batch.values() for file in source.files)
        write_frames(
            self.folder / f"{digest_of(list(batch))}.duckdb", tables, sources=json.dumps(list(batch))
        )
        return tables


def _keys_in(path: Path) -> list[str]:
    try:
        with reading(path) as connection:
            return json.loads(connection.execute("SELECT sources FROM contents").fetchall()[0][0])
    except DamagedFileError:
        return []
