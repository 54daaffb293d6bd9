"""A line chart in SVG.  It has no background, and its colours suit light and dark pages."""

import math
from html import escape

WIDTH, HEIGHT = 760, 360
LEFT, RIGHT, TOP, BOTTOM = 70, 735, 70, 305
INK = "#777f89"
COLOURS = ("#2f81f7", "#d9660b")


def ticks(greatest):
    """Round numbers from zero to at least the greatest."""
    power = 10 ** math.floor(math.log10(max(greatest / 6, 1)))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 7 >= greatest)
    return range(0, math.ceil(greatest / step) * step + 1, step)


def text(x, y, words, anchor="start", more=""):
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{more}>{escape(words)}</text>'


def line(points, colour, more='stroke-width="2"'):
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-linejoin="round" {more}/>'


def draw(title, x_label, series):
    """Each series is a name, its points, and dots to compare them with, as (name, points)."""
    everything = [point for _, points, (_, dots) in series for point in points + dots]
    last_x = max(x for x, _ in everything)
    y_ticks = ticks(max(y for _, y in everything))

    def place(x, y):
        return LEFT + (RIGHT - LEFT) * x / last_x, BOTTOM - (BOTTOM - TOP) * y / y_ticks[-1]

    def dot(x, y, colour):
        return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" fill="none" stroke="{colour}" stroke-width="2"/>'

    parts = [f"<title>{escape(title)}</title>", text(LEFT, 22, title, more=' font-size="16" font-weight="bold"'),
             text((LEFT + RIGHT) / 2, HEIGHT - 10, x_label, "middle")]
    for tick in y_ticks:
        y = place(0, tick)[1]
        parts += [line([(LEFT, y), (RIGHT, y)], INK, f'stroke-opacity="{0.3 if tick else 1}"'),
                  text(LEFT - 8, y + 5, f"{tick:,}", "end")]
    parts += [text(place(tick, 0)[0], BOTTOM + 20, f"{tick:,}", "middle") for tick in ticks(last_x) if tick <= last_x]

    for index, ((name, points, (dots_name, dots)), colour) in enumerate(zip(series, COLOURS)):
        x = LEFT + index * 320
        parts += [line([place(*point) for point in points], colour), *(dot(*place(*point), colour) for point in dots),
                  line([(x, 45), (x + 24, 45)], colour), text(x + 30, 50, name),
                  dot(x + 108, 45, colour), text(x + 120, 50, dots_name)]

    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" role="img" '
                      f'viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="14" fill="{INK}">',
                      *parts, "</svg>\n"])
