"""Resolve dates such as 03/04/2026 across files. A daily export is ambiguous on 12 days of each month."""

import json

import numpy as np
import pandas as pd

from roadmap_pipeline.errors import InputError


def resolve_date_order(files: pd.DataFrame) -> None:
    """Give each ambiguous file the order of the files with the same columns, and set `month_first`.

    Raises if those files are ambiguous too, or disagree.
    """
    month_first = np.zeros(len(files), bool)
    for header in files["header"][files["date_doubt"].notna()].unique():
        alike = (files["header"] == header).to_numpy()
        common = set.intersection(*(set(orders.split()) for orders in files["date_orders"][alike]))
        if common not in ({"dmy"}, {"mdy"}):
            name, doubt = files.loc[alike, ["file", "date_doubt"]].dropna().iloc[0]
            raise InputError(f"{name}: {doubt}", settings=["date_order"])
        settled = {"date_order": common.pop()}
        files.loc[alike, "guesses"] = [
            json.dumps(json.loads(each) | settled) for each in files["guesses"][alike]
        ]
        month_first |= alike & (settled["date_order"] == "mdy")
    files["month_first"] = month_first & files["date_doubt"].notna().to_numpy()
