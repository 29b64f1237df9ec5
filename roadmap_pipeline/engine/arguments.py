"""Where a stage's keyword arguments come from in a workspace. A one-shot command passes them itself."""

from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class UserFile:
    """The file that `key` names in `dataset.toml`, or None. Its content is part of the fingerprint."""

    key: str
    reader: str | None = None
    """`module:name` of a function of its path and CRS. Without one, the stage gets the path."""


@dataclass(frozen=True)
class SettingsOf:
    """The settings of an earlier stage, or of a later one that count `only_with` that argument's file."""

    stage: str
    only_with: str | None = None


@dataclass(frozen=True)
class Earlier:
    """The main table of a stage, as it was last published from other source files, or None."""

    stage: str


@dataclass(frozen=True)
class Published:
    """These tables of the stage's own published version, or None, for it to continue their ids.

    The lineage names that version. The fingerprint does not, or publishing a result would make it stale.
    """

    tables: tuple[str, ...]


@dataclass(frozen=True)
class Rerun:
    """A function that runs the stages after `after`, up to `last`, on the tables that it is given."""

    after: str
    last: str


@dataclass(frozen=True)
class Lineage:
    """A table of the versions that the run has made or reused so far."""


@dataclass(frozen=True)
class DatasetName:
    """The name of the dataset."""


Argument: TypeAlias = UserFile | SettingsOf | Earlier | Published | Rerun | Lineage | DatasetName
