"""A dataset's definition: `data/NAME/dataset.toml`."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, PositiveInt, StringConstraints, ValidationError

from roadmap_pipeline.compute.atomic import atomic_write
from roadmap_pipeline.engine.stage import Overrides, Preset
from roadmap_pipeline.errors import SettingsError
from roadmap_pipeline.messages import suggest
from roadmap_pipeline.settings import Settings
from roadmap_pipeline.store.layout import DEFINITION

Share = Annotated[float, Field(ge=0, le=1)]
FileName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")]


class CheckSettings(Settings):
    """The limits of the asset checks."""

    min_matched_share: Share = 0.5
    """Warn if fewer of the traces than this have most of their fixes on the map."""
    max_matched_fall: Share = 0.2
    """Do not publish a map whose share of matched traces is this much below the published map's."""
    max_length_fall: Share = 0.4
    """Do not publish a map that has lost this share of the published map's length."""
    max_length_growth: Annotated[float, Field(gt=1)] = 4.0
    """Do not publish a map that is more than this many times as long as the published map."""


class HousekeepingSettings(Settings):
    """What is freed after each run."""

    keep_whole: PositiveInt = 1
    """Versions stay whole for this many of the newest sets of source files. Older ones are archived."""
    keep_run_logs: PositiveInt = 20
    """Dagster keeps this many of the dataset's newest runs, and the last that published."""


class Download(BaseModel, frozen=True, extra="forbid"):
    url: Annotated[str, StringConstraints(pattern=r"^https?://")]
    sha256: Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{64}$")]


class Definition(Settings):
    """Paths are relative to the dataset's folder. A folder of traces with no definition is a dataset too."""

    sources: Annotated[tuple[str, ...], Field(min_length=1)] = (".",)
    """Files, folders, archives or patterns of traces."""
    crs: str | None = None
    """The CRS of files that state none; `local` for plain metres."""
    base: str | None = None
    """A map to extend with the roads that it lacks. It is also the reference, unless that is given."""
    reference: str | None = None
    """A map to score against and to find changes in. Inference never reads it."""
    reference_crs: str | None = None
    """The CRS of a base, reference or reference line that states none, if it is not `crs`."""
    labels: str | None = None
    """Known lanes and lane changes to score against."""
    reference_line: str | None = None
    """Lines to measure lanes from, in place of those fitted to the traces."""
    preset: Preset = "default"
    """`paper` runs the methods as published."""
    sample: str | None = None
    """A simulated sample, written into the folder when the dataset is run by name."""
    downloads: dict[FileName, Download] = Field(default_factory=dict)
    """`url` and `sha256` by file name; fetched into the folder when the dataset is run by name."""
    settings: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """A table per stage, such as `[settings.split_traces]`."""
    checks: CheckSettings = CheckSettings()
    """The limits of the checks, as the table `[checks]`."""
    housekeeping: HousekeepingSettings = HousekeepingSettings()
    """What is freed after each run, as the table `[housekeeping]`."""

    @property
    def overrides(self) -> Overrides:
        values = {f"{stage}.{name}": each[name] for stage, each in self.settings.items() for name in each}
        return ({"raw_traces.crs": self.crs} if self.crs else {}) | values

    def inputs(self, folder: Path) -> list[Path]:
        """Every file, folder and pattern that the dataset in `folder` reads."""
        names = (*self.sources, self.base, self.reference, self.labels, self.reference_line)
        return [place_of(folder, name) for name in names if name]

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / DEFINITION
        try:
            return cls(**tomllib.loads(path.read_text(encoding="utf-8-sig"))) if path.exists() else cls()
        except ValidationError as error:
            raise SettingsError("\n".join(f"{path}: {_explain(each)}" for each in error.errors())) from None
        except (OSError, ValueError) as error:
            raise SettingsError(f"{path}: cannot be read as TOML in UTF-8 ({error}). Mend it.") from error

    def write(self, folder: Path) -> Path:
        import tomlkit

        return _write(folder, tomlkit.dumps(self.model_dump(mode="json", exclude_defaults=True)))


def settings_to_keep(folder: Path) -> Overrides:
    """What a new definition takes over from the one that it replaces: privacy, and the dismissed findings."""
    path, kept = folder / DEFINITION, ("exports.min_vehicles", "changes.dismissed")
    text = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
    if not any(key.partition(".")[2] in text for key in kept):
        return {}  # so that a broken definition can be replaced
    return {key: value for key, value in Definition.read(folder).overrides.items() if key in kept}


def set_in_definition(folder: Path, stage: str, name: str, value: Any) -> None:
    """Change one setting in `dataset.toml`, and keep the user's comments and layout."""
    import tomlkit

    path = folder / DEFINITION
    document = tomlkit.parse(path.read_text(encoding="utf-8-sig") if path.exists() else "")
    stages = document.setdefault("settings", tomlkit.table(is_super_table=True))
    stages.setdefault(stage, {})[name] = value
    _write(folder, tomlkit.dumps(document))


def place_of(folder: Path, name: str | Path) -> Path:
    """Where a path leads from a folder, with no `..`. A link keeps its name, unless `..` leaves it."""
    place = folder
    for part in Path(os.path.expanduser(name)).parts:  # noqa: PTH111 (pathlib raises for an unknown user)
        place = (place.resolve() if place.is_symlink() else place).parent if part == ".." else place / part
    return place


def as_seen_from(folder: Path, path: str | Path, workspace: Path) -> str:
    """How a definition names a path: relative if it is in the workspace, so that the two move together.

    From a folder that is a link, `..` does not lead back into the workspace, and the path stays absolute.
    """
    absolute = place_of(Path.cwd(), path)
    if (
        absolute.is_relative_to(workspace)
        and place_of(folder, near := os.path.relpath(absolute, folder)) == absolute
    ):
        return Path(near).as_posix()
    return absolute.as_posix()


def _write(folder: Path, text: str) -> Path:
    with atomic_write(folder / DEFINITION) as draft:
        draft.write_text(text, encoding="utf-8")
    return folder / DEFINITION


def _explain(fault: Mapping[str, Any]) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden" and len(fault["loc"]) == 1:
        remedy = suggest(key, Definition.model_fields)
        return f"there is no key {key}. {remedy} A stage's settings go under [settings.STAGE]."
    if fault["type"] == "tuple_type":
        return f'{key} is a list. Write {key} = ["{fault["input"]}"].'
    return f"{key} = {fault['input']!r}: {fault['msg']}."
