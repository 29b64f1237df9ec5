"""The errors that users see. Each message names the place, the cause and the remedy."""

from collections.abc import Iterable


class RoadmapError(Exception):
    """A fault that the user can mend; shown without a traceback.

    `settings` names the settings of the failing stage that could mend it, such as `date_order`. The message
    names them as command-line options, so a caller that has no command line can say where else they go.
    """

    def __init__(self, message: str, *, settings: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.settings = tuple(settings)

    def for_settings(self, place: str) -> str:
        """The message for a user who has no command line, and gives the settings under `place`."""
        message = str(self)
        for name in self.settings:
            message = message.replace(f"--{name.replace('_', '-')}", name)
        return f"{message} Set {', '.join(self.settings)} under {place}."


class InputError(RoadmapError):
    """A file cannot be read, or can be read in more than one way."""


class SettingsError(RoadmapError):
    """A setting is unknown or has a value that cannot work."""


class TooLittleDataError(RoadmapError):
    """The traces are too few or too short to show a road."""


class OutputError(RoadmapError):
    """A result cannot be written where, or in the form, that it was asked for."""


class StoreError(RoadmapError):
    """The workspace's store cannot be read or written."""
