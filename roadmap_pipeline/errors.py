"""The errors that users see. Each message names the place, the cause and the remedy."""


class RoadmapError(Exception):
    """A fault that the user can mend; shown without a traceback."""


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
