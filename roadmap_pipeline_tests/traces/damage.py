"""Damaged copies of good files. The tests try a few; for a long run:

python -m roadmap_pipeline_tests.traces.damage [SECONDS] [FIRST_SEED] [MORE_SAMPLES...]
"""

import itertools
import logging
import random
import re
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

from roadmap_pipeline.errors import RoadmapError
from roadmap_pipeline_tests.traces.reads import read
from roadmap_pipeline_tests.traces.writers import WRITERS, fleet

TOKENS = [
    *(
        b"",
        b" ",
        b",",
        b";",
        b"\t",
        b"\n",
        b"\r",
        b'"',
        b"#",
        b"\0",
        b"\xff",
        b"-",
        b".",
        b":",
        b"[",
        b"]",
        b"{}",
        b"[]",
    ),
    *(
        b"0",
        b"-1",
        b"90",
        b"180",
        b"1e308",
        b"-1e999",
        b"nan",
        b"inf",
        b"null",
        b"true",
        b"9" * 25,
        b"9" * 400,
    ),
    *(
        b"lat",
        b"x",
        b"time",
        b"date",
        b"id",
        b"speed",
        b"heading",
        b"type",
        b"geometry",
        b"POINT EMPTY",
        b"Z",
    ),
    *(b"0001-01-01", b"9999-12-31T23:59:59", b"01/02/03", b"25:61", b"<a>", b"&e;", "٣".encode(), b"\\ud800"),
]
OPTIONS = [
    {},
    {},
    {},
    {"crs": "local"},
    {"crs": "EPSG:32633"},
    {"time_zone": "Europe/Berlin", "axis_order": "latlon"},
]


def samples(folder, names=WRITERS):
    """A small file in each format."""
    paths = []
    for name in names:
        (folder / name).mkdir()
        path = WRITERS[name](fleet(2, 12), folder / name)
        paths.append(min(path.iterdir()) if path.is_dir() else path)
    return paths


def damaged(data, chance):
    """`data` with a few bytes, words or lines changed, or its end cut off."""
    for _ in range(chance.choice([1, 1, 2, 4, 10])):
        at = chance.randrange(min(len(data), chance.choice([80, len(data)])) + 1)
        word = re.compile(rb"[\w.:+-]+").search(data, at)
        lines = data.split(b"\n")
        token = chance.choice(TOKENS)
        data = chance.choice(
            [
                data[:at] + token + data[at:],
                data[:at] + bytes([chance.randrange(256)]) + data[at + 1 :],
                data[:at] + data[at + chance.randrange(40) :],
                data[:at],
                data[: word.start()] + token + data[word.end() :] if word else data,
                data.replace(word[0], token) if word and len(data) < 100_000 else data,
                b"\n".join([*lines[:1], *chance.choices(lines, k=len(lines))]),
            ]
        )
    return data


def read_damaged(path, seed):
    """Read a damaged copy in the file's place. Anything but a sound result or a clear error is raised."""
    chance, whole = random.Random(seed), path.read_bytes()
    path.write_bytes(damaged(whole, chance))
    try:
        read(path, **chance.choice(OPTIONS))
    except RoadmapError:
        return "refused"
    finally:
        path.write_bytes(whole)
    return "read"


def main(seconds="60", first_seed="0", *more):
    logging.disable(logging.CRITICAL)
    warnings.simplefilter("error", RuntimeWarning)
    outcomes, end = Counter(), time.monotonic() + float(seconds)
    with tempfile.TemporaryDirectory() as folder:
        paths = samples(Path(folder))
        for sample in map(Path, more):
            paths.append(Path(folder, sample.name))
            paths[-1].write_bytes(sample.read_bytes())
        for seed in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count(int(first_seed))):
            path = paths[seed % len(paths)]
            try:
                outcomes[read_damaged(path, seed)] += 1
            except KeyboardInterrupt:
                break
            except BaseException as error:
                frames = [
                    each
                    for each in traceback.extract_tb(error.__traceback__)
                    if "roadmap_pipeline" in each.filename
                ]
                place = f"{type(error).__name__} at {Path(frames[-1].filename).name}:{frames[-1].lineno}"
                if place not in outcomes:
                    print(f"seed {seed}, {path.name}: {place}: {str(error)[:200]}", flush=True)
                outcomes[place] += 1
    print(dict(outcomes))


if __name__ == "__main__":
    main(*sys.argv[1:])
