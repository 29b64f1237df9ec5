"""Tiles' results by the fingerprint of their input, so that new traces recompute only their own tiles."""

import hashlib
from pathlib import Path

from roadmap_pipeline.engine.code_versions import code_version, library_versions
from roadmap_pipeline.settings import Settings, Tables
from roadmap_pipeline.store.database import DamagedFileError
from roadmap_pipeline.store.frames import read_frames, write_frames
from roadmap_pipeline.store.versions import digest_of


class TileCache:
    """One dataset's tiles."""

    def __init__(self, folder: Path, *, reuse: bool = True) -> None:
        self.folder, self._may_reuse = folder, reuse
        self._used: list[str] = []

    def fingerprint(self, function: str, settings: Settings, inputs: Tables) -> str:
        from pandas.util import hash_pandas_object

        content = hashlib.sha256()
        for name, table in inputs.items():
            hashable = table.to_wkb() if "geometry" in table else table
            content.update(f"{name} {len(table)} {list(table)}".encode())
            content.update(hash_pandas_object(hashable, index=False).to_numpy())
        modules = [function.partition(":")[0]]
        code = code_version(modules), library_versions(modules)
        return digest_of([function, code, settings.model_dump(mode="json"), content.hexdigest()])

    def find(self, fingerprint: str) -> Tables | None:
        """A tile that is missing or damaged is computed again."""
        self._used.append(fingerprint)
        try:
            return (
                read_frames(self._path(fingerprint))
                if self._may_reuse and self._path(fingerprint).exists()
                else None
            )
        except DamagedFileError:
            return None

    def save(self, fingerprint: str, tables: Tables) -> None:
        write_frames(self._path(fingerprint), tables)

    def take_used(self) -> list[str]:
        """The tiles that were asked for since the last call."""
        used, self._used = self._used, []
        return used

    def _path(self, fingerprint: str) -> Path:
        return self.folder / f"{fingerprint}.duckdb"
