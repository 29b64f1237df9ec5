"""The order of day and month, where a file leaves it in doubt: as a daily export does 12 days a month."""

import json

import numpy as np
import pandas as pd

from roadmap_pipeline.errors import InputError


def settle_date_order(files: pd.DataFrame) -> None:
    """Mark as `month_first` the files in doubt that have it so, going by the files with the same columns.

    Their `guesses` are put right. A doubt that the others leave, or disagree on, is refused.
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
