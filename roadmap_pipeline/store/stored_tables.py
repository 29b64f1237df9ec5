"""The tables of a set of versions, as one mapping that reads each when it is used."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Self

from roadmap_pipeline.errors import StoreError
from roadmap_pipeline.store.database import DamagedFileError
from roadmap_pipeline.store.versions import Version, Versions

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

WAS_FREED = (
    "of this version was freed when newer source files were run. "
    "To keep more versions whole, raise keep_whole under [housekeeping] in dataset.toml."
)


class FreedTableError(StoreError, KeyError):
    """A table of an archived version was asked for."""

    __str__ = StoreError.__str__


class StoredTables(Mapping[str, "pd.DataFrame"]):
    """The tables of some versions, each read when it is first asked for."""

    def __init__(
        self, versions: Versions, chosen: Iterable[Version], loaded: dict[str, "pd.DataFrame"] | None = None
    ) -> None:
        self._versions = versions
        self._owners = {table: version for version in chosen for table in version.stored_tables}
        self._loaded = {} if loaded is None else loaded
        self._damage: DamagedFileError | None = None
        self.freed: set[str] = set()

    @classmethod
    def of(cls, versions: Versions, chosen: Mapping[str, str]) -> Self:
        """The tables of each stage's chosen version. A damaged one stops only those who need its tables."""
        tables = cls(versions, [])
        for stage, name in chosen.items():
            try:
                version = versions.get(stage, name)
            except DamagedFileError as error:
                log.warning("The stored %s is damaged, and is left out. The next run makes it again.", stage)
                tables._damage = error
            else:
                tables._owners |= dict.fromkeys(version.stored_tables, version)
                tables.freed.update(version.freed)
        return tables

    def __getitem__(self, name: str) -> "pd.DataFrame":
        if name not in self._owners and self._damage:
            raise self._damage
        if name in self.freed:
            raise FreedTableError(f"The table {name} {WAS_FREED}")
        owner = self._owners[name]
        if name not in self._loaded:
            self._loaded[name] = self._versions.read(owner, name)
        return self._loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._owners

    def __iter__(self) -> Iterator[str]:
        return iter(self._owners)

    def __len__(self) -> int:
        return len(self._owners)
