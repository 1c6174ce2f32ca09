"""The main benchmark's results as Markdown tables and a chart, and their place in the manual."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

OURS = "anymetal"
# By unit: the measured bandwidth and arithmetic peak.
Peaks = dict[str, float]


@dataclass(frozen=True)
class Result:
    work: str
    unit: str
    rates: dict[str, float]  # By side.


def peers_in(results: list[Result]) -> list[str]:
    return list(dict.fromkeys(side for r in results for side in r.rates if side != OURS))


def rate_text(rate: float, unit: str) -> str:
    return f"{rate:,.0f} {unit}" if rate >= 10 else f"{rate:.2g} {unit}"


def table(results: list[Result], peaks: Peaks) -> str:
    """Our rate and our speed over each peer's, each with that side's share of the peak."""
    peers = peers_in(results)

    def cell(result: Result, side: str) -> str:
        if side not in result.rates:
            return ""
        ours, rate = result.rates[OURS], result.rates[side]
        figure = rate_text(rate, result.unit) if side == OURS else f"{ours / rate:.2f}x"
        share = rate / peaks[result.unit]
        return f"{figure} ({share:.{0 if share >= 0.01 else 1}%})"

    def mean(peer: str) -> str:
        ratios = [r.rates[OURS] / r.rates[peer] for r in results if peer in r.rates]
        return f"**{statistics.geometric_mean(ratios):.2f}x**"

    rows = [
        ["Work", OURS, *(f"Against {peer}" for peer in peers)],
        *([r.work, *(cell(r, side) for side in [OURS, *peers])] for r in results),
        ["Geometric mean", "", *map(mean, peers)],
    ]
    lines = [f"| {' | '.join(row)} |" for row in rows]
    lines.insert(1, "|---|" + "--:|" * (len(peers) + 1))
    return "\n".join(lines)


def chart(groups: dict[str, list[Result]], peaks: Peaks) -> str:
    """An SVG of each side's share of the peak: a bar for ours, and a mark for each peer."""
    left, span, step = 290, 440, 18
    shares = [x / peaks[r.unit] for rs in groups.values() for r in rs for x in r.rates.values()]
    quarters = max(4, int(4 * max(shares)) + 1)
    height = step * sum(len(results) + 2 for results in groups.values()) + 44

    def x_of(share: float) -> int:
        return round(left + span * 4 * share / quarters)

    def text(x: int, y: int, words: str, style: str = "") -> str:
        return f'<text x="{x}" y="{y + 4}"{style}>{escape(words.replace("`", ""))}</text>'

    def mark(peer: int, x: int, y: int) -> str:
        shape, colour = [
            ("m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0", "#d55e00"),
            ("m0-5l5 5l-5 5l-5-5z", "#24292f"),
            ("m0-5l5 9h-10z", "#009e73"),
        ][peer]
        return f'<path d="M{x} {y}{shape}" fill="{colour}"/>'

    def bar(x: int, y: int, end: int) -> str:
        return f'<path d="M{x} {y}H{end}" stroke="#8cb8e8" stroke-width="12"/>'

    def elements() -> Iterator[str]:
        yield '<rect width="100%" height="100%" fill="#fff"/>'
        y, middle = 0, ' text-anchor="middle"'
        for title, results in groups.items():
            y += step
            peers = peers_in(results)
            yield text(10, y, title, ' font-weight="bold"')
            yield bar(left, y, left + 12) + text(left + 18, y, OURS)
            for i, peer in enumerate(peers):
                yield mark(i, left + 105 + 115 * i, y) + text(left + 115 + 115 * i, y, peer)
            grid = "".join(
                f"M{x_of(i / 4)} {y + step // 2}v{step * len(results)}" for i in range(quarters + 1)
            )
            yield f'<path d="{grid}" stroke="#d8dee4"/>'
            for result in results:
                y += step
                ends = {side: x_of(x / peaks[result.unit]) for side, x in result.rates.items()}
                yield text(10, y, result.work) + bar(left, y, ends.pop(OURS))
                yield "".join(mark(peers.index(peer), x, y) for peer, x in ends.items())
            y += step
        for i in range(quarters + 1):
            yield text(x_of(i / 4), y + 4, f"{25 * i}%", middle)
        caption = " or ".join(rate_text(rate, unit) for unit, rate in peaks.items())
        yield text(left + span // 2, y + 24, f"Share of the measured peak, {caption}", middle)

    size = f'width="{left + span + 30}" height="{height}"'
    font = 'font-family="sans-serif" font-size="12" fill="#24292f"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    return "\n".join([start, *elements(), "</svg>\n"])


def with_section(page: str, device: str, section: str) -> str:
    """The page with new text between the device's two markers."""
    start, end = (f"<!-- {word} bench/run.py --device {device} -->" for word in ("From", "End of"))
    before, _, rest = page.partition(start)
    _, found, after = rest.partition(end)
    if not found:
        raise SystemExit(f"the page lacks the lines {start} and {end}")
    return f"{before}{start}\n\n{section}\n\n{end}{after}"
