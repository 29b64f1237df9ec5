"""Numbers, angles and ids as people and spreadsheets write them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from roadmap_pipeline.errors import InputError

PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
NUMBER_LIKE = re.compile(r"\s*[+\-\u2212]?[.,]?\d[\d.,'\u2019\u00a0\u202f ]*([eE][+-]?\d+)?\s*$", re.ASCII)

NOTHING = pa.array(["", "-", "--", "?", "na", "n/a", "#n/a", "nan", "nat", "none", "null", "\\n", "<na>"])
"""What exports write for a missing value."""

GROUPED = {".": r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$", ",": r"^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$"}
"""For each decimal mark, a number with the other mark as its thousands separator."""

MARK = r"""[\s°º:D'"\x{2019}\x{201d}\x{2032}\x{2033}]"""
SEXAGESIMAL = (
    rf"^(?P<before>[NSEW]?)\s*(?P<minus>-?)(?P<degrees>\d+(?:\.\d+)?)(?:{MARK}+(?P<minutes>[0-5]?\d(?:\.\d+)?)"
    rf"(?:{MARK}+(?P<seconds>(?:[0-5]?\d|60)(?:\.\d+)?))?)?{MARK}*(?P<after>[NSEW]?)$"
)

ROUNDED_BY_SPREADSHEET = re.compile(r"\d([.,]\d{1,6})?E\+1[1-9]$")
"""How a spreadsheet saves a number of twelve digits or more, keeping six."""


def is_text(values: pa.Array) -> bool:
    return bool(pa.types.is_string(values.type))


def is_numeric(values: pa.Array) -> bool:
    kind = values.type
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind))


def flags(condition: pa.Array) -> np.ndarray:
    """An Arrow condition as a NumPy mask, false where it is null."""
    return condition.fill_null(False).to_numpy(zero_copy_only=False)


def is_missing(values: pa.Array) -> np.ndarray:
    """True where a cell is empty, or says that it is."""
    if not is_text(values):
        return flags(values.is_null(nan_is_null=True))
    return flags(pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(values.fill_null(""))), NOTHING))


def decimal_mark(sample: pa.Array) -> str | None:
    """The decimal mark of a column; None if all its commas could be thousands separators."""
    if not is_text(sample) or b"," not in (sample.buffers()[2] or pa.py_buffer(b""))[:65536].to_pybytes():
        return "."
    sample = pc.utf8_trim_whitespace(sample)
    with_comma = flags(pc.match_substring(sample, ","))
    grouped = flags(pc.match_substring_regex(sample, GROUPED["."]))
    if (with_comma & ~grouped).sum() > grouped.sum() / 100:
        return ","
    return "." if not grouped.any() or flags(pc.match_substring_regex(sample, r"\.|,.*,")).any() else None


def to_numbers(values: pa.Array, decimal: str = ".") -> np.ndarray:
    """A column as floats, NaN where it has none. A unit after a number is passed over."""
    if is_numeric(values):
        return _floats(values)
    if not is_text(values):
        return np.full(len(values), np.nan)
    if decimal == "." and (numbers := _plain(values)) is not None:
        return numbers
    text = pc.replace_substring(values, "\u2212", "-")
    text = pc.replace_substring_regex(
        text, r"[\s\x{a0}\x{202f}'\x{2019}]|(?i:km/?h|m/s|mph|kn|kts?|ft|m|°)\s*$", ""
    )
    ungrouped = pc.replace_substring(text, "," if decimal == "." else ".", "")
    text = pc.if_else(pc.match_substring_regex(text, GROUPED[decimal]), ungrouped, text)
    return _where_plain(pc.replace_substring(text, ",", "."))


def to_numbers_any_mark(values: pa.Array) -> np.ndarray:
    """`to_numbers` with the decimal mark that the first values show. A comma in doubt is a decimal mark."""
    return to_numbers(values, decimal_mark(values[:1000]) or ",")


def to_degrees(values: pa.Array) -> np.ndarray:
    """Latitudes or longitudes: decimal with either mark, or with minutes, seconds and a hemisphere."""
    if not is_text(values):
        return to_numbers(values)
    if (degrees := _plain(values)) is not None:
        return degrees
    text = pc.replace_substring(
        pc.replace_substring(pc.utf8_trim_whitespace(values), ",", "."), "\u2212", "-"
    )
    if (degrees := _plain(text)) is not None:
        return degrees
    degrees = _where_plain(text).copy()
    others = np.flatnonzero(np.isnan(degrees))
    before, minus, *amounts, after = pc.extract_regex(pc.utf8_upper(text.take(others)), SEXAGESIMAL).flatten()
    whole, minutes, seconds = map(_where_plain, amounts)
    negative = flags(pc.match_substring_regex(pc.binary_join_element_wise(before, minus, after, ""), "[-SW]"))
    size = whole + np.nan_to_num(minutes) / 60 + np.nan_to_num(seconds) / 3600
    degrees[others] = np.where(negative, -size, size)
    return degrees


def to_ids(values: pa.Array) -> pa.Array:
    """A column as text without padding, null where it is empty."""
    if pa.types.is_floating(values.type):
        whole = pc.equal(pc.floor(values), values)
        text = pc.if_else(
            whole, values.cast(pa.int64(), safe=False).cast(pa.string()), values.cast(pa.string())
        )
        return pc.if_else(pc.is_nan(values), None, text)
    if pa.types.is_binary(values.type) or pa.types.is_fixed_size_binary(values.type):
        return pa.array([value and value.hex() for value in values.to_pylist()], pa.string())
    return pc.utf8_trim_whitespace(values.cast(pa.string()))


def refuse_rounded(sample: pa.Array, name: str) -> None:
    """Raise if a spreadsheet has rounded ids or times to scientific notation."""
    if len(sample) and is_text(sample) and ROUNDED_BY_SPREADSHEET.match(value := sample[0].as_py().strip()):
        raise InputError(
            f'"{value}" in column "{name}" has lost its last digits, as when a spreadsheet saves a long '
            "number. Use the original export, or format the column as text before saving."
        )


def _floats(values: pa.Array) -> np.ndarray:
    return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _plain(text: pa.Array) -> np.ndarray | None:
    """Cast with Arrow, which is fast; None unless every value is a plain number."""
    try:
        if len(text) > 1000:  # a cast that fails still visits every value, and slowly
            _floats(text[:10])
        return _floats(text)
    except pa.ArrowInvalid:
        return None


def _where_plain(text: pa.Array) -> np.ndarray:
    return _floats(pc.if_else(pc.match_substring_regex(text, PLAIN), text, None))
