"""The colours that the pictures and the report share, chosen for colour-blind readers too."""

INK = "#1c2733"
PAPER = "#fbfaf7"
TRACES = "#7d8b99"
TWO_WAY = "#1f4e79"
ONE_WAY = "#d9631e"
SEEN_ONE_WAY = "#2a9d9a"
AREAS = "#e9c46a"
LANES = "#cdd3da"
LANE_CHANGES = "#7a2182"
REFERENCE = "#b9a7dc"
REFERENCE_AT_FAULT = "#7b5fc0"
UNUSED_LANES = "#f3e6c8"
UNKNOWN = "#aab2ba"
SELECTED = "#ffd400"
FOR = "#00694b"
AGAINST = "#d55e00"
NEW_ROADS = "#7ccb5e"
FINDINGS = "#e0157f"

DIRECTIONS = {"Two-way": TWO_WAY, "One-way": ONE_WAY, "Seen one way only": SEEN_ONE_WAY}
"""An edge's class is its number here: see `layers.direction_classes`."""

DISTINCT = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#6f4c9b", "#8a8a1e")
"""A qualitative palette, for clusters, strokes and lanes."""

RAMP = ("#f0b93a", "#e8743b", "#c43b62", "#7a2182", "#26114f")
"""A sequential palette, from low to high."""
