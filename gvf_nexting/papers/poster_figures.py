"""The poster's pictures, drawn from a learned WorldValueFunction."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gvf_nexting.common.arrays import Floats, Indices
from gvf_nexting.papers.four_rooms import MOVES, FiniteWorld
from gvf_nexting.planning.world.tasks import Task
from gvf_nexting.planning.wvf import WorldValueFunction

_TRIPS = [((1, 1), (11, 11)), ((1, 11), (9, 3)), ((11, 1), (5, 9))]


def values(world: FiniteWorld, wvf: WorldValueFunction, new_tasks: Mapping[str, Task]) -> Figure:
    figure = Figure((12, 8), layout="constrained")
    whole, close_up, one_goal, *tasks = figure.subplots(2, 3).flat
    maps = np.array([_on_grid(world, wvf.q(goal).max(axis=1)) for goal in range(wvf.n_states)])
    side = maps.shape[1]
    mosaic = _on_grid(world, maps).transpose(0, 2, 1, 3).reshape(side**2, side**2)
    _show(whole, mosaic, "The learned WVF: a map of V(·, g) at each goal g")
    row, column = side * (world.cells[min(wvf.goal_buffer, key=lambda g: -wvf.value(g, g))] - 1)
    block = mosaic[row : row + 3 * side, column : column + 3 * side]
    _show(close_up, block, "Close-up around a goal that the task rewards")
    corner = {world.state_at((1, 11)): 0.0}
    _task(one_goal, world, wvf.for_task(corner), "Mastery: a goal that the task never rewards")
    _task(tasks[0], world, wvf.for_task(), "Inferred values and policy: top-left or bottom-left")
    for axes, (name, task) in zip(tasks[1:], new_tasks.items(), strict=True):
        _task(axes, world, task, f"Zero-shot: navigate to {name}")
    return figure


def dynamics(world: FiniteWorld, wvf: WorldValueFunction) -> Figure:
    figure = Figure((9, 4.7), layout="constrained")
    arrows, trips = figure.subplots(1, 2)
    for axes, title in (arrows, "Inferred transitions (dot: stays)"), (trips, "Imagined rollouts"):
        _show(axes, _on_grid(world, np.zeros(wvf.n_states)), title, "Greys")
    for action, move in enumerate(MOVES):
        edges = [(s, c) for s in range(wvf.n_states) for c in wvf.transitions(s, action)]
        start, end = world.cells[np.array(edges, int).reshape(-1, 2).T]
        stays = (start == end).all(axis=1)
        _arrows(arrows, start[~stays], 0.45 * (end - start)[~stays], f"C{action}")
        arrows.plot(*(start[stays] + 0.3 * move).T[::-1], ".", color=f"C{action}")
    for i, (origin, goal) in enumerate(_TRIPS):
        states = wvf.rollout(world.state_at(origin), world.state_at(goal))
        rows, columns = world.cells[states].T + 0.14 * (i - 1)
        trips.plot(columns, rows, "o-", markevery=[0], color=f"C{i}", linewidth=2)
        trips.plot(columns[-1], rows[-1], "*", color=f"C{i}", markersize=15)
    return figure


def learning(steps: Indices, curves: Mapping[str, Floats]) -> Figure:
    figure = Figure((10, 3.8), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for i, (name, both) in enumerate(curves.items()):
        for axes, shares in zip(panels, both, strict=True):
            low, median, high = np.percentile(shares, [25, 50, 75], axis=0)
            axes.semilogx(steps, median, color=f"C{i}", label=name)
            axes.fill_between(steps, low, high, color=f"C{i}", alpha=0.2, linewidth=0)
    for axes, title in zip(panels, ["The task", "Every goal"], strict=True):
        axes.set(title=title, xlabel="real steps")
    panels[0].set_ylabel("share of trips that are optimal")
    panels[1].legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def _task(axes: Axes, world: FiniteWorld, task: Task, title: str) -> None:
    states = range(len(world.cells))
    _show(axes, _on_grid(world, np.array([task.value(state) for state in states])), title)
    actions = task.q.argmax(axis=1)
    moving = actions < len(MOVES)
    moves = 0.6 * MOVES[actions[moving]]
    _arrows(axes, world.cells[moving] - moves / 2, moves, "black")
    axes.plot(*world.cells[~moving].T[::-1], "k*")


def _on_grid(world: FiniteWorld, per_state: Floats) -> Floats:
    grid = np.full((*world.cells.max(axis=0) + 2, *per_state.shape[1:]), np.nan)
    grid[tuple(world.cells.T)] = per_state
    return grid


def _show(axes: Axes, grid: Floats, title: str, colours: str = "Spectral_r") -> None:
    axes.imshow(grid, cmap=colours, interpolation="nearest")
    axes.set(xticks=[], yticks=[], facecolor="0.25")
    axes.set_title(title, fontsize=10)


def _arrows(axes: Axes, starts: Floats, moves: Floats, colour: str) -> None:
    axes.quiver(
        *starts.T[::-1], *moves.T[::-1], color=colour, angles="xy", scale_units="xy", scale=1
    )
