"""Write a simulated town as a benchmark: `traces.csv.gz`, `reference.parquet` and `driven.geojson`."""

import argparse
from pathlib import Path

from roadmap_pipeline.simulation.towns import CRS, make_city, make_town
from roadmap_pipeline.simulation.traffic import Fleet, simulate


def write_dataset(folder, town, fleet, seed=0):
    """The traces are in the town's CRS. Returns their path."""
    fixes, driven = simulate(town, fleet, seed)
    folder.mkdir(parents=True, exist_ok=True)
    fixes = fixes.rename(columns={"trip_id": "trace_id"}).round(dict.fromkeys(("x", "y", "altitude_m"), 2))
    if fleet.fragment_fixes:
        fixes = fixes.drop(columns="vehicle_id")
    fixes.to_csv(folder / "traces.csv.gz", index=False)
    town.edges.to_crs(4326).to_parquet(folder / "reference.parquet")
    driven[["forward", "backward", "geometry"]].to_crs(4326).to_file(folder / "driven.geojson")
    return folder / "traces.csv.gz"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--motorway", action="store_true")
    parser.add_argument("--blocks", type=int, help="a grid city of this many blocks a side")
    parser.add_argument("--trips", type=int, default=Fleet.trips)
    parser.add_argument("--interval-s", type=float, default=Fleet.interval_s)
    parser.add_argument("--noise-m", type=float, default=Fleet.noise_m)
    parser.add_argument("--fragment-fixes", type=int)
    args = parser.parse_args()
    town = make_city(args.blocks, args.seed) if args.blocks else make_town(args.seed, motorway=args.motorway)
    fleet = Fleet(args.trips, args.interval_s, args.noise_m, fragment_fixes=args.fragment_fixes)
    print(write_dataset(args.folder, town, fleet, args.seed), CRS)


if __name__ == "__main__":
    main()
