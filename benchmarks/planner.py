"""The planner beside SciPy's Dijkstra, scikit-fmm and pyastar2d, as Markdown tables.

pip install scikit-fmm pyastar2d
python benchmarks/planner.py DATA  # DATA/maps/NAME/ holds a map, and perhaps a scenario file

Everything runs on one thread, and times are CPU times.
"""

import argparse
import math
import multiprocessing
import re
import tempfile
import time
from pathlib import Path

import numpy as np

from gvf_nexting import NextingError, Planner
from gvf_nexting.planning.grid.all_goals import AllGoals
from gvf_nexting.planning.map_files import read_map
from gvf_nexting.planning.maps import OccupancyMap

GOALS, TRIPS = 3, 40


def seconds(function, *arguments, **keywords):
    start = time.process_time()
    function(*arguments, **keywords)
    return time.process_time() - start


def ms(duration):
    return f"{float(f'{duration * 1e3:.3g}'):,g} ms"


def print_table(title, rows):
    print(f"\n### {title}\n\n| {' | '.join(rows[0])} |\n{'|---' * len(rows[0])}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row.values()))} |", flush=True)


def random_places(planner, count, connected=True):
    """Rows, columns and points where the robot fits; if `connected`, in the largest area."""
    mask = planner.passable
    if connected:
        from scipy.ndimage import label

        areas = label(mask)[0]
        mask = areas == np.bincount(areas[mask]).argmax()
    rng = np.random.default_rng(0)
    rows, cols = rng.integers(0, mask.shape, (1000 * count, 2)).T
    rows, cols = rows[mask[rows, cols]][:count], cols[mask[rows, cols]][:count]
    return rows, cols, planner.map.centre_of(rows, cols)


def grid_graph(passable):
    """The eight-neighbour graph with no corner cut, and each cell's number in it."""
    from scipy.sparse import csr_matrix

    count = int(passable.sum())
    numbers = np.full(passable.shape, -1, np.int32)
    numbers[passable] = np.arange(count)
    padded = np.pad(numbers, 1, constant_values=-1)

    def beside(up, right):
        return padded[1 + up :, 1 + right :][: len(numbers), : numbers.shape[1]][passable]

    moves = [(up, right) for up in (-1, 0, 1) for right in (-1, 0, 1) if up or right]
    targets = np.stack([beside(*move) for move in moves], axis=1)
    allowed = np.stack([(beside(up, 0) >= 0) & (beside(0, right) >= 0) for up, right in moves], 1)
    allowed &= targets >= 0
    lengths = np.broadcast_to(np.hypot(*np.transpose(moves)), targets.shape)[allowed]
    first = np.concatenate([[0], allowed.sum(axis=1).cumsum()]).astype(np.int32)
    return csr_matrix((lengths, targets[allowed], first), (count, count)), numbers


def new_goals(path):
    """The same trips on the same cells, each to a goal that has never been asked for."""
    import pyastar2d

    passable = (planner := Planner.from_map(path)).passable
    rows, cols, points = random_places(planner, 2 * TRIPS)
    weights, cells = np.where(passable, 1, np.inf).astype(np.float32), np.stack([rows, cols], 1)
    times = []
    for start in range(TRIPS):
        goal, rounds = TRIPS + start, []
        for _ in range(3):
            planner._fields.clear()
            astar = seconds(pyastar2d.astar_path, weights, *cells[[start, goal]], True)
            new, again = (seconds(planner.plan, points[start], points[goal]) for _ in range(2))
            rounds.append((astar, new, again))
        times.append(np.min(rounds, axis=0))
    astar, new, again = np.mean(times, axis=0)
    return {
        "map": path.parent.name,
        "pyastar2d": ms(astar),
        "`plan`": ms(new),
        "speed over pyastar2d": f"{astar / new:.2f}x",
        "`plan` again, with no search": ms(again),
    }


def race(path):
    """One row of the table of whole fields, and one of the table of look-ups."""
    import skfmm
    from scipy.ndimage import label
    from scipy.sparse.csgraph import dijkstra

    planner = Planner.from_map(path)
    passable = planner.passable
    graph, numbers = grid_graph(passable)
    rows, cols, points = random_places(planner, 500)
    whole, scipy, fmm, lengths = [], [], [], []
    for goal in range(GOALS):
        whole.append(seconds(planner.travel_times, points[goal]))
        start = time.process_time()
        field = dijkstra(graph, indices=numbers[rows[goal], cols[goal]])
        scipy.append(time.process_time() - start)
        lengths.append(field[numbers[rows, cols]])
        level = np.ma.masked_array(np.ones(passable.shape), ~passable)
        level[rows[goal], cols[goal]] = 0
        fmm.append(seconds(skfmm.distance, level, order=1))
    whole, scipy, fmm = map(np.median, (whole, scipy, fmm))
    field = {
        "map": path.parent.name,
        "passable cells": f"{passable.sum():,}",
        "SciPy": ms(scipy),
        "scikit-fmm": ms(fmm),
        "`travel_times`": ms(whole),
        "speed over the faster": f"{min(scipy, fmm) / whole:.1f}x",
    }

    build = seconds(planner.eta, points[:1], points[:1])
    etas = planner.eta(points, points[:GOALS])
    truths = np.transpose(lengths) * planner.map.resolution / planner.speed
    errors = np.abs(etas[truths > 0] / truths[truths > 0] - 1)
    planned = np.array([planner.plan(start, points[0]).eta for start in points[1:100]])
    above = etas[1:100, 0][planned > 0] / planned[planned > 0] - 1
    rows, cols, points = random_places(planner, 300, connected=False)
    areas = label(passable)[0][rows, cols]
    wrong = np.isfinite(planner.eta(points, points)) != (areas[:, None] == areas)
    return field, {
        "map": path.parent.name,
        "regions": f"{len(planner.regions.centres):,}",
        "first look-up": ms(build),
        "300 x 300 look-ups": ms(seconds(planner.eta, points, points)),
        "connections lost or invented": wrong.sum(),
        "mean error": f"{errors.mean():.2%}",
        "worst error": f"{errors.max():.1%}",
        "above the smoothed plan": f"{above.mean():.1%}",
    }


def scenarios(path):
    planner = Planner.from_map(next(path.parent.glob("*.map")), robot_radius=0, clearance=0)
    trips = np.loadtxt(path, skiprows=1, usecols=range(4, 9))
    lengths = np.array([planner.plan(trip[:2] + 0.5, trip[2:4] + 0.5).length for trip in trips])
    return {
        "scenario": path.stem,
        "trips": len(trips),
        "longer than the optimum": (lengths > trips[:, 4] + 1e-6).sum(),
        "length / optimum": f"{lengths.sum() / trips[:, 4].sum():.3f}",
    }


def all_goals(path, count):
    """On exactly `count` regions: the first of a graph that has slightly more."""
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import dijkstra

    first, states, costs = Planner.from_map(path, max_regions=int(1.2 * count)).regions.sources
    graph = csr_matrix((costs.astype(float), states, first))[:count, :count]
    count = graph.shape[0]
    links = *map(np.int64, (graph.indptr, graph.indices)), graph.data.astype(np.uint32)
    ours = min(seconds(AllGoals(links).solve, np.arange(count)) for _ in range(3))
    sample = np.arange(0, count, max(count // 250, 1))
    scipy = min(seconds(dijkstra, graph, indices=sample) for _ in range(3)) * count / len(sample)
    return {
        "map": path.parent.name,
        "regions": f"{count:,}",
        "SciPy": ms(scipy),
        "all goals": f"{ms(ours)} ({scipy / ours:.1f}x)",
        "table": f"{2 * count**2 / 1e6:.0f} MB",
    }


def footprint(path, factor):
    """Everything a user may do with one map, resampled to `factor` times the cells."""
    from gvf_nexting.planning.picture import draw_plan

    warm_up()
    occupancy, scale = read_map(path), math.sqrt(factor)
    rows, cols = (np.arange(0, size - 1e-6, 1 / scale).astype(int) for size in occupancy.shape)
    occupancy = OccupancyMap(occupancy.cells[rows][:, cols], occupancy.resolution / scale)
    start = time.process_time()
    planner = Planner(occupancy)
    setup = time.process_time() - start
    points = random_places(planner, 1000, connected=False)[2]
    lookup = seconds(planner.eta, points[:1], points[:1])
    points = points[np.isfinite(planner.eta(points[:1], points)[0])]
    for goal in range(10):
        planner.plan(points[goal + 10], points[goal])

    # An obstacle appears on the route, at the roomiest place in its second fifth.
    plan = planner.plan(points[19], points[9])
    rows, cols = occupancy.cell_of(np.array_split(plan.points, 5)[1])
    row, col = max(zip(rows, cols, strict=True), key=planner.obstacle_distance.__getitem__)
    repair = seconds(planner.update, row, col, True) + seconds(planner.plan, points[19], points[9])
    with tempfile.TemporaryDirectory() as folder:
        draw_plan(planner, plan, Path(folder, "plan.png"))
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    afresh = seconds(lambda: Planner(planner.map).plan(points[19], points[9]))
    return {
        "map": path.parent.name + (f" x {factor}" if factor > 1 else ""),
        "cells": f"{occupancy.cells.size:,}",
        "set-up": ms(setup),
        "obstacle and repair": ms(repair),
        "set-up and plan afresh": ms(afresh),
        "first look-up": ms(lookup),
        "peak memory": f"{int(peak[1]) * 1024 / 1e6:.0f} MB",
    }


def refusal():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "huge.map")
        path.write_text("type octile\nheight 10000\nwidth 10000\nmap\n" + "." * 10**8)
        start = time.process_time()
        try:
            Planner.from_map(path)
        except NextingError:
            return (
                f"\nA map of 10,000 x 10,000 cells is refused in {ms(time.process_time() - start)}."
            )
    raise AssertionError("the map was not refused")


def warm_up():
    planner = Planner.from_grid(np.ones((9, 9), bool))
    for cell in 5, 6:
        planner.plan((1, 1), (8, 8))
        planner.eta((1, 1), (8, 8))
        planner.update(cell, cell, True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    parser.add_argument("data", type=Path, nargs="?", default=default)
    folder = parser.parse_args().data / "maps"
    paths = [*folder.glob("*/*.yaml"), *folder.glob("*/*.map")]
    if not paths:
        parser.error(f"{folder} has no maps")
    warm_up()
    paths.sort(key=lambda path: Planner.from_map(path).passable.sum())
    print_table("Shortest paths", [scenarios(path) for path in sorted(folder.glob("*/*.scen"))])
    print_table("A plan to a new goal", [new_goals(path) for path in paths])
    fields, lookups = zip(*map(race, paths), strict=True)
    print_table("Times from everywhere to one goal", fields)
    print_table("Travel-time look-ups", lookups)
    large = paths[-2:]
    print_table("All goals", [all_goals(path, count) for path in large for count in (5000, 20000)])
    jobs = [(path, 1) for path in paths] + [(path, 10) for path in large]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        print_table("Time and memory", pool.starmap(footprint, jobs, chunksize=1))
    print(refusal())


if __name__ == "__main__":
    main()
