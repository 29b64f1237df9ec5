"""What a stage is, and how its settings are chosen. The stages themselves are listed in `stages.py`."""

import pkgutil
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin

from pydantic import ValidationError

from roadmap_pipeline.errors import SettingsError
from roadmap_pipeline.messages import suggest
from roadmap_pipeline.settings import Settings, Tables

Preset: TypeAlias = Literal["default", "paper"]

Overrides: TypeAlias = Mapping[str, Any]
"""Values by `stage.name`, as `--set` gives them."""

OVER_TILES = "roadmap_pipeline.engine.tiling:over_tiles"


@dataclass(frozen=True)
class Stage:
    """One step of the pipeline. Its code is named, not imported, so that listing the stages costs nothing."""

    name: str
    group: str
    description: str
    inputs: tuple[str, ...]
    """The stages just before it. It may read their tables, and those of every stage before them."""
    function: str
    """`module:name` of a pure function from tables and settings to tables."""
    settings: str
    """`module:name` of its settings class."""
    extras: tuple[str, ...] = ()
    """The function's keyword arguments: what it reads beside tables, such as a reference map."""
    per_tile: tuple[str, ...] = ()
    """If the function runs on each tile by itself: the tables that it reads there."""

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

    def compute(self, tables: Tables | Sequence[Any], settings: Settings, **extras: Any) -> dict[str, Any]:
        """Run the function. The first stage takes the sources in place of tables."""
        if self.per_tile:
            function = partial(pkgutil.resolve_name(OVER_TILES), self.function, self.per_tile)
        else:
            function = pkgutil.resolve_name(self.function)
        return function(tables, settings, **{name: extras.get(name) for name in self.extras})

    def _from_text(self, name: str, text: str) -> Any:
        """What pydantic does not read from text by itself: `a,b` for a list, and `none` for no value."""
        field = self.settings_class.model_fields.get(name)
        kinds = kinds_of(field.annotation) if field else set()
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


def inference_by(stages: Sequence[Stage], settings: Mapping[str, Settings]) -> Callable[[Tables], Tables]:
    """The function from split traces to a map, which the evaluation runs on the traces not held out."""
    before = leading_to(stages, "split_traces")

    def infer(tables: Tables) -> Tables:
        made: dict[str, Any] = {}
        for stage in leading_to(stages, "inferred_map")[len(before) :]:
            made |= stage.compute(ChainMap(made, tables), settings[stage.name])  # type: ignore[arg-type]
        return made

    return infer


def leading_to(stages: Sequence[Stage], last: str) -> list[Stage]:
    """The stage named `last` and all that it rests on, in running order."""
    names = [stage.name for stage in stages]
    if last not in names:
        raise SettingsError(f'There is no stage "{last}". {suggest(last, names)}')
    needed = {last}
    for stage in reversed(stages):
        if stage.name in needed:
            needed.update(stage.inputs)
    return [stage for stage in stages if stage.name in needed]
