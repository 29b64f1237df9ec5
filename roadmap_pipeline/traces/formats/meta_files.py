"""The small tables that describe a drone recording, beside its tracks."""

import csv
import gzip
import io

import pandas as pd

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces import limits
from roadmap_pipeline.traces.archives import UNPACKING_ERRORS, Member

MAX_BYTES = 16 * limits.MB
"""A recording's 3,000 tracks take 0.3 MB."""


def read_meta_file(member: Member, kind: str) -> pd.DataFrame | None:
    """The member's sidecar of this kind as text columns; None if it has none."""
    if kind not in member.sidecars:
        return None
    try:
        with member.sidecars[kind]() as stream:
            data = stream.read(MAX_BYTES)
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES)
        if len(data) == MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BYTES // limits.MB} MB")
        return pd.read_csv(io.BytesIO(data), sep=None, engine="python", dtype=str, encoding="utf-8-sig")
    except (*UNPACKING_ERRORS, csv.Error) as error:
        raise InputError(f"its {kind} file cannot be read ({error}). Use the published file.") from error
