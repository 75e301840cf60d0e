"""The plots of docs/benchmarks.md."""

from collections.abc import Mapping
from pathlib import Path

Line = Mapping[str, tuple[float, float]]  # (x, y) of each point, by its label


def plot(path: Path, lines: Mapping[str, Line], x_label: str, y_label: str, log_x: bool = False) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.2), layout="constrained")
    axes = figure.subplots()
    for name, points in lines.items():
        axes.plot(*zip(*points.values(), strict=True), marker="o", label=name)
    for label, point in next(iter(lines.values())).items():  # the lines share their labels
        axes.annotate(label, point, xytext=(0, -16), textcoords="offset points", ha="center")
    axes.set(xlabel=x_label, ylabel=y_label, xscale="log" if log_x else "linear")
    axes.set_ylim(0, 1.2 * axes.get_ylim()[1])
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=100)
