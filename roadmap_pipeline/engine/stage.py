"""What a stage is, and how its settings are chosen. The stages themselves are listed in `stages.py`."""

import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, Union, get_args, get_origin

from pydantic import ValidationError

from roadmap_pipeline.engine.arguments import Argument, Published
from roadmap_pipeline.engine.pins import Pin
from roadmap_pipeline.errors import SettingsError
from roadmap_pipeline.messages import suggest
from roadmap_pipeline.settings import Settings

Preset: TypeAlias = Literal["default", "paper"]

Overrides: TypeAlias = Mapping[str, Any]
"""Values by `stage.name`, as `--set` gives them."""


class Merge(NamedTuple):
    """The second half of a tiled stage: one function over the results of all tiles."""

    function: str
    reads: tuple[str, ...]
    """The tables that it gets beside those results."""


@dataclass(frozen=True, eq=False)
class Stage:
    """One step of the pipeline. Its code is named, not imported, so that listing the stages costs nothing."""

    name: str
    group: str
    description: str
    function: str
    """`module:name` of a pure function from tables and settings to tables."""
    settings: str
    """`module:name` of its settings class."""
    reads: tuple[str, ...]
    """The only tables that the function gets. A stage that reads none reads the source files."""
    writes: tuple[str, ...]
    """The tables that the stage may make. The one with its own name is its main table."""
    arguments: Mapping[str, Argument] = field(default_factory=dict)
    """The keyword arguments of the function, or of `merge` if there is one."""
    tiled: bool = False
    """Whether the function runs on each tile by itself."""
    merge: Merge | None = None
    pins: Mapping[str, Pin] = field(default_factory=dict)
    """The settings that the stage chooses from the data, and that a dataset then keeps."""

    @property
    def all_reads(self) -> set[str]:
        return {*self.reads, *(self.merge.reads if self.merge else ())}

    @property
    def continues(self) -> bool:
        """Whether the stage takes over ids from its published version."""
        return any(isinstance(each, Published) for each in self.arguments.values())

    @property
    def contents_table(self) -> str | None:
        """If the stage's results are files: the table that holds their bytes."""
        return name if (name := f"{self.name}_contents") in self.writes else None

    @property
    def settings_class(self) -> type[Settings]:
        return pkgutil.resolve_name(self.settings)

    def configure(self, preset: Preset, overrides: Overrides) -> Settings:
        """The defaults, then the preset's values, then the overrides that are addressed to this stage."""
        if preset not in get_args(Preset):
            raise SettingsError(f'There is no preset "{preset}". Use {" or ".join(get_args(Preset))}.')
        values = dict(self.settings_class.paper) if preset == "paper" else {}
        for key, value in overrides.items():
            stage, _, name = key.partition(".")
            if stage == self.name:
                values[name] = self._from_text(name, value) if isinstance(value, str) else value
        try:
            return self.settings_class(**values)
        except ValidationError as error:
            raise SettingsError("\n".join(map(self._explain, error.errors()))) from None

    def _from_text(self, name: str, text: str) -> Any:
        """Parse what pydantic does not: `a,b` as a list, and `none` as no value."""
        setting = self.settings_class.model_fields.get(name)
        kinds = kinds_of(setting.annotation) if setting else set()
        if text.lower() in ("none", "null") and NoneType in kinds and str not in kinds:
            return None
        if tuple in kinds:
            return [item.strip(" \"'") for item in text.strip("[]").split(",") if item.strip()]
        return text

    def _explain(self, fault: Mapping[str, Any]) -> str:
        place = ".".join([self.name, *map(str, fault["loc"][:1])])
        if fault["type"] == "extra_forbidden":
            return f"{place}: no such setting. {suggest(fault['loc'][0], self.settings_class.model_fields)}"
        cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
        return f"{place} = {fault['input']!r}: {cause}." if fault["loc"] else f"{place}: {cause}."


def configure(stages: Sequence[Stage], preset: Preset, overrides: Overrides) -> dict[str, Settings]:
    """Every stage's settings. An override that addresses none of the stages is an error."""
    names = [stage.name for stage in stages]
    for key in overrides:
        stage, dot, _ = key.partition(".")
        if not dot or stage not in names:
            raise SettingsError(
                f"{key}: write a setting as stage.name, with a stage that runs here. {suggest(stage, names)}"
            )
    return {stage.name: stage.configure(preset, overrides) for stage in stages}


def kinds_of(annotation: Any) -> set[Any]:
    """The types that a setting may have, bare of constraints and item types."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return kinds_of(arguments[0])
    if origin in (Union, UnionType):
        return set().union(*map(kinds_of, arguments))
    return {origin or annotation}


def leading_to(stages: Sequence[Stage], last: str) -> list[Stage]:
    """The stage named `last` and all that it rests on, in running order."""
    names = [stage.name for stage in stages]
    if last not in names:
        raise SettingsError(f'There is no stage "{last}". {suggest(last, names)}')
    needed, tables = [], {last}
    for stage in reversed(stages):
        if tables.intersection(stage.writes):
            needed.append(stage)
            tables |= stage.all_reads
    return needed[::-1]


def just_before(stages: Sequence[Stage], stage: Stage) -> list[Stage]:
    """The stages that `stage` rests on, but for those that it reaches through another of them."""
    before = leading_to(stages, stage.name)[:-1]
    indirect = {each for other in before for each in leading_to(stages, other.name)[:-1]}
    return [each for each in before if each not in indirect]
