"""Sweeping a function over sizes and contenders, into a table and a plot."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tegula.errors import ArgumentError


@dataclass
class Benchmark:
    """One table: a row for each of `x_vals`, and a column (a line in the plot) for each of `line_vals`."""

    x_names: Sequence[str]
    x_vals: Sequence[Any]  # Each is a value for all of `x_names`, or a sequence with one for each.
    line_arg: str
    line_vals: Sequence[Any]
    line_names: Sequence[str]
    plot_name: str
    args: Mapping[str, Any]  # Passed to every call.
    xlabel: str = ""
    ylabel: str = ""
    x_log: bool = False
    y_log: bool = False
    styles: Sequence[tuple[str, str]] | None = None  # Each line's colour and dashes.


class _Point(NamedTuple):
    value: Any
    least: Any = None
    most: Any = None


class _Row(NamedTuple):
    x: list[Any]
    points: list[_Point]


class Mark:
    """What `perf_report` makes of a function."""

    def __init__(self, fn: Callable[..., Any], benchmarks: Benchmark | Sequence[Benchmark]) -> None:
        self.fn = fn
        self.benchmarks = benchmarks

    def run(
        self,
        show_plots: bool = False,
        print_data: bool = False,
        save_path: str | os.PathLike[str] = "",
        return_df: bool = False,
        diff_col: bool = False,
        save_precision: int = 6,
        **kwargs: Any,
    ) -> Any:
        """Plots need Matplotlib, and `return_df` pandas. Further keywords go to the function."""
        benchmarks = [self.benchmarks] if isinstance(self.benchmarks, Benchmark) else self.benchmarks
        if save_path:
            os.makedirs(save_path, exist_ok=True)
        tables = []
        for bench in benchmarks:
            rows = [self._measure(bench, x, kwargs) for x in bench.x_vals]
            header, cells = _tabulate(bench, rows, diff_col)
            tables.append((header, cells))
            stem = os.path.join(save_path, bench.plot_name) if save_path else ""
            if print_data:
                print(f"{bench.plot_name}:\n{_align([header, *_format(cells, 6)])}")
            if stem:
                _save_csv(stem + ".csv", [header, *_format(cells, save_precision)])
            if bench.plot_name and (show_plots or stem):
                _plot(bench, rows, stem, show_plots)
        if save_path:
            _save_page(os.path.join(save_path, "results.html"), [bench.plot_name for bench in benchmarks])
        if not return_df:
            return None
        import pandas

        frames = [pandas.DataFrame(cells, columns=header) for header, cells in tables]
        return frames[0] if isinstance(self.benchmarks, Benchmark) else frames

    def _measure(self, bench: Benchmark, x: Any, kwargs: Mapping[str, Any]) -> _Row:
        values = list(x) if isinstance(x, list | tuple) else [x] * len(bench.x_names)
        if len(values) != len(bench.x_names):
            raise ArgumentError(f"{bench.plot_name}: {x} does not have one value for each of {bench.x_names}")
        named = {**dict(zip(bench.x_names, values, strict=True)), **bench.args, **kwargs}
        results = [self.fn(**named, **{bench.line_arg: line}) for line in bench.line_vals]
        return _Row(values, [_Point(*y) if isinstance(y, list | tuple) else _Point(y) for y in results])


def perf_report(benchmarks: Benchmark | Sequence[Benchmark]) -> Callable[[Callable[..., Any]], Mark]:
    """Decorates a function that gives a figure, or a figure with its least and most, for one cell of each table."""
    return lambda fn: Mark(fn, benchmarks)


def _tabulate(bench: Benchmark, rows: list[_Row], with_difference: bool) -> tuple[list[str], list[list[Any]]]:
    unit = f" ({bench.ylabel})" if bench.ylabel else ""
    header = [*bench.x_names, *(f"{name}{unit}" for name in bench.line_names)]
    cells = [[*row.x, *(point.value for point in row.points)] for row in rows]
    if with_difference and len(bench.line_names) == 2:
        return [*header, "Diff"], [[*row, row[-1] - row[-2]] for row in cells]
    return header, cells


def _format(cells: list[list[Any]], digits: int) -> list[list[str]]:
    return [[f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell) for cell in row] for row in cells]


def _align(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)


def _save_csv(path: str, rows: list[list[str]]) -> None:
    import csv

    with open(path, "w", newline="") as file:
        csv.writer(file).writerows(rows)


def _save_page(path: str, plot_names: list[str]) -> None:
    from urllib.parse import quote

    with open(path, "w") as page:
        page.write("<!DOCTYPE html>\n" + "".join(f'<img src="{quote(name)}.png">\n' for name in plot_names if name))


def _plot(bench: Benchmark, rows: list[_Row], stem: str, show: bool) -> None:
    try:
        from matplotlib import pyplot
    except ImportError:
        import warnings

        warnings.warn(f"{bench.plot_name} is not plotted: install matplotlib", stacklevel=3)
        return

    figure, axes = pyplot.subplots()
    xs = [row.x[0] for row in rows]
    for index, name in enumerate(bench.line_names):
        colour, dashes = bench.styles[index] if bench.styles else (None, None)
        values, least, most = zip(*(row.points[index] for row in rows), strict=True) if rows else ((), (), ())
        (line,) = axes.plot(xs, values, label=name, color=colour, linestyle=dashes)
        if None not in (*least, *most):
            axes.fill_between(xs, least, most, color=line.get_color(), alpha=0.15)
    axes.set(xlabel=bench.xlabel or bench.x_names[0], ylabel=bench.ylabel, title=bench.plot_name)
    axes.set(xscale="log" if bench.x_log else "linear", yscale="log" if bench.y_log else "linear")
    axes.legend()
    if stem:
        figure.savefig(stem + ".png")
    if show:
        pyplot.show()
    pyplot.close(figure)
