"""The limits past which input is refused. Each lies well above what real exports need."""

MB = 2**20

MAX_RADIUS_M = 1_000_000.0
"""How far from the site's middle a fix may lie; there a UTM zone is still true to about 2%."""

MAX_COORDINATE = 1e10
"""No CRS reaches this far, in metres or in feet."""

MAX_LINE_CHARS = 16 * MB
"""A pNEUMA vehicle, the longest real line, takes 1.5 MB for a quarter of an hour."""

MAX_COLUMNS = 2_000
"""The widest telemetry exports have a few hundred."""

MAX_EXPANSION = 200
"""How many times its size a compressed file may expand to. Traces expand 3 to 30 times."""

FREE_EXPANSION_BYTES = 100 * MB
"""Up to here any ratio passes: a small file of a parked vehicle compresses very well."""

MAX_ARCHIVE_DEPTH = 3
"""Enough for gzipped files in a zip of zips."""

MAX_SHEET_CELLS = 50_000_000
"""A full sheet of 47 columns. A sheet is held in memory as one rectangle."""
