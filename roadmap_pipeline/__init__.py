"""Vehicle traces in; a routable road map, its lanes and every lane change out."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from roadmap_pipeline.api import (
        Match,
        Result,
        diff,
        evaluate,
        find_lanes,
        infer,
        inspect,
        load,
        match,
        workspace,
    )

__all__ = [
    "Match",
    "Result",
    "diff",
    "evaluate",
    "find_lanes",
    "infer",
    "inspect",
    "load",
    "match",
    "workspace",
]


def __getattr__(name: str) -> Any:
    """Load the API on first use, so that the command line starts at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from roadmap_pipeline import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
