"""The results, as tables of plain text or Markdown."""

from statistics import median
from typing import NamedTuple

COMPARISON = ("Figure", "Against", "Its figure", "Ratio", "Target")


class Target(NamedTuple):
    """A bound on the ratio of two figures."""

    ratio: float
    is_ceiling: bool = False

    def verdict(self, ratio):
        met = ratio <= self.ratio if self.is_ceiling else ratio >= self.ratio
        return f"{'≤' if self.is_ceiling else '≥'} {self.ratio:.2f}, {'met' if met else 'MISSED'}"


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"


def spread(values):
    middle = number(median(values))
    return middle if len(values) == 1 else f"{middle} ({number(min(values))} to {number(max(values))})"


def render_table(rows, markdown):
    if markdown:
        return [f"| {' | '.join(row)} |" for row in (rows[0], ["---"] * len(rows[0]), *rows[1:])]
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows = (rows[0], ["-" * width for width in widths], *rows[1:])
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in rows]


class Report:
    def __init__(self, preamble):
        self.preamble = preamble
        self.tables = {}
        self.notes = []

    def add(self, heading, row):
        """Rows with one heading make one table."""
        self.tables.setdefault(heading, []).append(row)

    def compare(self, unit, work, figures, against, others, target=None, paired=True):
        """If the figures are paired by round, each round gives a ratio."""
        ratios = [a / b for a, b in zip(figures, others)] if paired else [median(figures) / median(others)]
        verdict = target.verdict(median(ratios)) if target else ""
        self.add((unit, *COMPARISON), (work, spread(figures), against, spread(others), spread(ratios), verdict))

    def compare_with_peers(self, unit, work, results, targets):
        for name, others in results.items():
            if name != "sbmsg":
                self.compare(unit, work, results["sbmsg"], name, others, targets.get(name))

    def note(self, text):
        if text not in self.notes:
            self.notes.append(text)

    def render(self, markdown):
        tables = ["\n".join(render_table([heading, *rows], markdown)) for heading, rows in self.tables.items()]
        return "\n\n".join([self.preamble, *tables, *self.notes]) + "\n"
