"""Bar charts of a report's comparisons, as SVG."""

from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path

from bench.report import COLUMNS, Json, number

WIDTH, LABELS_WIDTH, BARS_WIDTH = 640, 210, 370
HEAD_HEIGHT, BAR_HEIGHT, GAP_HEIGHT = 56, 16, 10
COLOURS = ["#0072b2", "#e69f00"]  # Told apart with any colour blindness.


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{BAR_HEIGHT - 2}" fill="{colour}"/>'


def shapes(comparison: Json, measures: Sequence[str]) -> Iterator[str]:
    yield text(10, 20, comparison["title"], ' font-weight="bold"')
    for index, measure in enumerate(measures):
        yield box(LABELS_WIDTH + 150 * index, 30, BAR_HEIGHT - 2, COLOURS[index])
        yield text(LABELS_WIDTH + 150 * index + 20, 42, COLUMNS[measure][0])
    longest = max(row[measure] for row in comparison["rows"].values() for measure in measures)
    y = HEAD_HEIGHT
    for name, row in comparison["rows"].items():
        middle = y + len(measures) * BAR_HEIGHT / 2
        yield text(LABELS_WIDTH - 8, middle + 4, name, ' text-anchor="end"')
        for index, measure in enumerate(measures):
            width = BARS_WIDTH * row[measure] / longest
            yield box(LABELS_WIDTH, y, width, COLOURS[index])
            yield text(LABELS_WIDTH + width + 5, y + 12, number(row[measure] / COLUMNS[measure][1]))
            y += BAR_HEIGHT
        y += GAP_HEIGHT


def bar_chart(comparison: Json, measures: Sequence[str]) -> str:
    height = HEAD_HEIGHT + len(comparison["rows"]) * (len(measures) * BAR_HEIGHT + GAP_HEIGHT)
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="12">'
    )
    background = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([head, background, *shapes(comparison, measures), "</svg>\n"])


def write_charts(results: Json, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for comparison in results["comparisons"]:
        if comparison["rows"]:
            for name, measures in comparison["charts"].items():
                (folder / f"{name}.svg").write_text(bar_chart(comparison, measures))
