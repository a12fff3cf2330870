"""Draw the figures of the suite `rows`.

usage: chart.py DIR/rows.json docs/images/rows.svg
"""

import json
import sys
from pathlib import Path

WIDTH, HEIGHT, MARGIN = 300, 170, 50


def panel(left: int, title: str, points: dict[int, float], top: float) -> str:
    places = {rows: (WIDTH * rows / max(points), HEIGHT * (1 - value / top)) for rows, value in points.items()}
    parts = [f'<text y="-22" font-weight="bold">{title}</text>']
    parts.append(f'<path d="M0 0V{HEIGHT}H{WIDTH}" fill="none" stroke="#999"/>')
    line = " ".join(f"{x:.0f},{y:.0f}" for x, y in places.values())
    parts.append(f'<polyline points="{line}" fill="none" stroke="#2563eb" stroke-width="2"/>')
    for rows, (x, y) in places.items():
        parts.append(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="3" fill="#2563eb"/>')
        parts.append(f'<text x="{x:.0f}" y="{y - 8:.0f}" text-anchor="end">{points[rows]:.3g}</text>')
        parts.append(f'<text x="{x:.0f}" y="{HEIGHT + 16}" text-anchor="middle">{rows // 10**6}</text>')
    parts.append(f'<text x="{WIDTH // 2}" y="{HEIGHT + 34}" text-anchor="middle">million rows</text>')
    return f'<g transform="translate({left} {MARGIN})">{"".join(parts)}</g>\n'


if __name__ == "__main__":
    runs = {int(rows): run for rows, run in json.loads(Path(sys.argv[1]).read_text()).items()}
    seconds, peaks = ({rows: run[index] for rows, run in runs.items()} for index in (0, 1))
    Path(sys.argv[2]).write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {2 * WIDTH + 3 * MARGIN} {HEIGHT + 2 * MARGIN}" '
        'font-family="sans-serif" font-size="12">\n<rect width="100%" height="100%" fill="white"/>\n'
        + panel(MARGIN, "Seconds, cold", seconds, max(seconds.values()))
        + panel(WIDTH + 2 * MARGIN, "Peak MiB, in a budget of 512", peaks, 512)
        + "</svg>\n"
    )
