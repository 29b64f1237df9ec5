"""SUMO road networks, as nodes by name and edges (from, to, lanes, speed, shape). Node `j` has signals."""

import numpy as np


def arc(x, y, radius_m, start_deg, stop_deg):
    angles = np.radians(np.linspace(start_deg, stop_deg, 16))
    return list(zip(x + radius_m * np.cos(angles), y + radius_m * np.sin(angles), strict=True))


def two_way(a, b, lanes, shape=()):
    return [(a, b, lanes, 14, shape), (b, a, lanes, 14, shape[::-1])]


def suburb():
    """A motorway with an S-bend, ramps and a lane drop; a signal with a pocket; a small roundabout.

    The handling of ramps and of lanes that shift was developed on it.
    """
    nodes = {"m0": (0, 0), "m1": (250, 0), "m2": (600, 90), "m3": (780, 90), "m4": (950, 90)}
    nodes |= {"j": (420, -130), "w": (120, -170), "wp": (350, -140), "s": (450, -380)}
    nodes |= {"e": (960, -250), "t": (720, -480), "ra": (692, -220), "rb": (720, -248), "rc": (748, -220)}
    bend = [(250 + 350 * u, 45 - 45 * np.cos(np.pi * u)) for u in np.linspace(0, 1, 30)]
    return nodes, [
        ("m0", "m1", 3, 27, []),
        ("m1", "m2", 3, 27, bend),
        ("m2", "m3", 4, 27, []),
        ("m3", "m4", 3, 27, []),
        ("m1", "j", 1, 16, [(250, -8), (320, -18), (375, -45), (405, -85), (420, -130)]),
        ("j", "m2", 1, 16, [(420, -130), (440, -60), (480, 10), (535, 60), (600, 80)]),
        *two_way("w", "wp", 2),
        ("wp", "j", 3, 14, []),
        ("j", "wp", 2, 14, []),
        ("ra", "rb", 2, 9, arc(720, -220, 28, 180, 270)),
        ("rb", "rc", 2, 9, arc(720, -220, 28, 270, 360)),
        ("rc", "ra", 2, 9, arc(720, -220, 28, 0, 180)),
        *two_way("j", "s", 1),
        *two_way("j", "ra", 2),
        *two_way("rc", "e", 2),
        *two_way("rb", "t", 1),
    ]


def harbour():
    """An avenue that narrows and curves round a bay, a skewed signal, a fork and a four-arm roundabout."""
    nodes = {"w": (-320, 0), "j": (0, 0), "n": (90, 280), "s": (-60, -260), "d": (180, 0), "b": (300, 120)}
    nodes |= {"f": (-20, -90), "q": (170, -270), "rs": (300, 265), "re": (335, 300), "rn": (300, 335)}
    nodes |= {"rw": (265, 300), "e": (560, 330), "t": (280, 560), "u": (130, 420)}
    ring = [("re", "rn", 0), ("rn", "rw", 90), ("rw", "rs", 180), ("rs", "re", 270)]
    return nodes, [
        ("w", "j", 4, 14, []),
        ("j", "w", 3, 14, []),
        *two_way("j", "d", 3),
        *two_way("d", "b", 2, arc(180, 120, 120, 270, 360)),
        *two_way("b", "rs", 2),
        *two_way("j", "n", 2),
        *two_way("j", "f", 2),
        *two_way("f", "s", 2),
        ("f", "q", 1, 14, []),
        *((a, b, 2, 9, arc(300, 300, 35, start, start + 90)) for a, b, start in ring),
        *two_way("re", "e", 2),
        *two_way("rn", "t", 1),
        *two_way("rw", "u", 1),
    ]
