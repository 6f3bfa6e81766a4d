"""Figure 1 of "A Value Function Basis for Nexting and Multi-step Prediction", and its claims."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from gvf_nexting.papers import chain, curves, mackey_glass
from gvf_nexting.papers.curves import Result
from gvf_nexting.papers.output import save_figure, table

_COLOURS = {curves.LITERAL: "C0", curves.DEFAULT: "C2", "direct RLS": "C7"}


def reproduce(folder: Path) -> str:
    return report([mackey_glass.reproduce(), chain.reproduce()], folder)


def report(results: Sequence[Result], folder: Path) -> str:
    path = save_figure(_figure(results), folder / "basis-figure-1.png")
    rule = '"Agrees" means within 10% where the paper says equal, and 25% of any other figure.'
    return "\n\n".join([*map(_describe, results), rule, f"Figure: {path}"])


def _describe(result: Result) -> str:
    first, second = result.questions
    moments = [f"{first}, at the end", f"{second}, when asked", f"{second}, at the end"]
    rows = [
        [name, *(f"{x:.3g}" for x in np.insert(curves.at_end(mse), 1, curves.when_asked(mse)))]
        for name, mse in result.errors.items()
    ]
    claims = [[paper, here, "agrees" if ok else "differs"] for paper, here, ok in result.claims]
    steps = curves.BLOCK * len(result.errors[curves.LITERAL])
    return "\n\n".join(
        [
            f"{result.title}: {steps:,} steps, with {second} added halfway",
            table([result.measure, *moments], rows),
            table(["the paper says of the basis", "measured", "verdict"], claims),
            result.settings,
        ]
    )


def _figure(results: Sequence[Result]) -> Figure:
    figure = Figure((11, 5.2), layout="constrained")
    for axes, result in zip(figure.subplots(1, len(results)), results, strict=True):
        for name, errors in result.errors.items():
            thousands = curves.BLOCK / 1000 * np.arange(1, len(errors) + 1)
            colour, width = _COLOURS.get(name, "C1"), 2.5 if name == curves.LITERAL else 1
            axes.semilogy(thousands, errors[:, 0], color=colour, linewidth=width, label=name)
            axes.semilogy(thousands, errors[:, 1], "--", color=colour, linewidth=width)
        for question, style in zip(result.questions, ["k-", "k--"], strict=True):
            axes.plot([], [], style, label=question)
        axes.set(title=result.title, xlabel="thousands of steps", ylabel=f"online {result.measure}")
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncol=2, frameon=False)
    return figure
