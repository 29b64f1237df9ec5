"""The stages' settings as the Launchpad's typed and described run config, and back."""

from collections.abc import Mapping, Sequence
from functools import cache
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import dagster as dg

from roadmap_pipeline.engine.stage import Preset, Stage, configure, kinds_of
from roadmap_pipeline.workspaces.run import RunOptions


def config_schema(stages: Sequence[Stage]) -> dict[str, dg.Field]:
    """No setting has a default here, since one would hide the value in `dataset.toml`."""
    settings = {
        stage.name: _optional(stage_schema(stage), stage.description)
        for stage in stages
        if stage.settings_class.model_fields
    }
    return {
        "settings": _optional(settings, "Overrides for this run. Its versions are kept, but not published."),
        "preset": _optional(_config_type(Preset, "preset"), "Overrides the dataset's preset for this run."),
        "accept": _optional(bool, "Publish even if a blocking check fails."),
        "rescale": _optional(bool, "Choose the CRS and the scales again from the data."),
        "rebuild": _optional(bool, "Compute every stage and tile again, even if nothing has changed."),
    }


def options_of(config: Mapping[str, Any], ops: Any = None) -> RunOptions:
    """The options in the resource's config. A setting under `ops`, Dagster's usual place, counts too."""
    tables = [*config.get("settings", {}).items()]
    tables += [(stage, (op or {}).get("config") or {}) for stage, op in (ops or {}).items()]
    overrides = {f"{stage}.{name}": value for stage, table in tables for name, value in table.items()}
    return RunOptions(**{**config, "settings": overrides})


def config_of(options: RunOptions, stages: Sequence[Stage]) -> dict[str, Any]:
    """The run config that the Launchpad would hold for these options."""
    overrides = options.settings or {}
    chosen = configure(stages, "default", overrides)
    settings: dict[str, dict[str, Any]] = {}
    for stage, _, name in (key.partition(".") for key in overrides):
        settings.setdefault(stage, {})[name] = chosen[stage].model_dump(mode="json")[name]
    return {key: value for key, value in (vars(options) | {"settings": settings}).items() if value}


def _optional(kind: Any, description: str) -> dg.Field:
    return dg.Field(kind, is_required=False, description=description)


@cache
def stage_schema(stage: Stage) -> dict[str, dg.Field]:
    """Cached, because an asset and the resource both take it, and Dagster allows each enum once."""
    defaults = stage.settings_class().model_dump(mode="json")
    return {
        name: _optional(
            _config_type(field.annotation, f"{stage.name}_{name}"),
            f"{field.description} Default: {defaults[name]}.",
        )
        for name, field in stage.settings_class.model_fields.items()
    }


def _config_type(annotation: Any, name: str) -> Any:
    kinds, arguments = kinds_of(annotation), get_args(annotation)
    if Literal in kinds and kinds & {float, int}:
        return dg.Any  # a number or a word such as "auto"; the stage's settings check it
    if NoneType in kinds:
        return dg.Noneable(_config_type(arguments[0], name))
    if get_origin(annotation) is Literal:
        return dg.Enum(name, [dg.EnumValue(choice) for choice in arguments])
    if get_origin(annotation) is tuple:
        return dg.Array(_config_type(arguments[0], name))
    return next((kind for kind in (bool, float, int) if kind in kinds), str)
