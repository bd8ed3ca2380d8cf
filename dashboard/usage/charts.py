"""The two charts' geometry, in percentages of the plot, so that they stretch while their text doesn't."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime
from itertools import count

from core import money
from core.clock import DAY
from dashboard.usage.month import Day
from dashboard.usage.selection import Selection

# Each has a colour and a pattern. The usual meters keep theirs from month to month.
STYLES = {"llm": 0, "browser": 1, "sandbox": 2, "tool": 3, "proxy": 4, "quick_action": 5}
STYLE_OF_THE_REST = len(STYLES)
MOST_STEPS = 4
# However little a day cost, it shows.
LEAST_HEIGHT = 0.8


@dataclass(frozen=True, slots=True)
class Axes:
    top_nanos: int
    # Each a position and its label.
    levels: list[tuple[str, str]]
    dates: list[tuple[str, date]]

    def y(self, nanos: int) -> float:
        return 100 - 100 * max(0, nanos) / self.top_nanos


@dataclass(frozen=True, slots=True)
class Cumulative:
    axes: Axes
    line: str
    x: str
    y: str
    forecast_y: str
    limit_y: str
    # Where each day lies, for its tooltip.
    days: list[tuple[str, Day]]
    day_width: str


@dataclass(frozen=True, slots=True)
class Series:
    name: str
    meters: list[str]
    style: int
    total_nanos: int


@dataclass(frozen=True, slots=True)
class Column:
    day: Day
    x: str
    # By series.
    amounts: list[tuple[Series, int]]
    # Each a style, a top and a height.
    pieces: list[tuple[int, str, str]]


@dataclass(frozen=True, slots=True)
class Daily:
    axes: Axes
    series: list[Series]
    columns: list[Column]
    width: str


def cumulative(
    days: list[Day], chosen: Selection, forecast_nanos: int | None, limit_nanos: int | None
) -> Cumulative:
    highest = max(forecast_nanos or 0, *(day.running_nanos for day in days))
    # A limit far overhead would flatten the line. The legend still gives it.
    if limit_nanos is not None and limit_nanos > 10 * highest:
        limit_nanos = None
    axes = _axes(max(highest, limit_nanos or 0), chosen)
    ends = [min(chosen.now, chosen.start + (number + 1) * DAY) for number in range(len(days))]
    points = [
        (f"{_x(end, chosen):.2f}", f"{axes.y(day.running_nanos):.2f}")
        for end, day in zip(ends, days, strict=True)
    ]
    width = _x(chosen.start + DAY, chosen)
    return Cumulative(
        axes=axes,
        line=" ".join(["0,100", *map(",".join, points)]),
        x=points[-1][0],
        y=points[-1][1],
        forecast_y="" if forecast_nanos is None else f"{axes.y(forecast_nanos):.2f}",
        limit_y="" if limit_nanos is None else f"{axes.y(limit_nanos):.2f}",
        days=[(f"{number * width:.2f}", day) for number, day in enumerate(days)],
        day_width=f"{width:.2f}",
    )


def daily(days: list[Day], chosen: Selection) -> Daily:
    series = _series(days)
    table = [[(one, sum(day.by_meter_nanos.get(m, 0) for m in one.meters)) for one in series] for day in days]
    # A correction can make a day's meter negative. That is in the table, and draws nothing.
    axes = _axes(max(sum(max(0, nanos) for _, nanos in amounts) for amounts in table), chosen)
    width = _x(chosen.start + DAY, chosen)
    columns = []
    for number, (day, amounts) in enumerate(zip(days, table, strict=True)):
        top = 100.0
        pieces: list[tuple[int, str, str]] = []
        for one, nanos in amounts:
            if nanos > 0:
                height = max(100 - axes.y(nanos), 0 if pieces else LEAST_HEIGHT)
                top -= height
                pieces.append((one.style, f"{top:.2f}", f"{height:.2f}"))
        columns.append(Column(day, f"{(number + 0.12) * width:.2f}", amounts, pieces))
    return Daily(axes, series, columns, f"{width * 0.76:.2f}")


def _series(days: list[Day]) -> list[Series]:
    totals: Counter[str] = Counter()
    for day in days:
        totals.update({meter: nanos for meter, nanos in day.by_meter_nanos.items() if nanos})
    ranked = sorted(totals, key=lambda meter: (-totals[meter], meter))
    named, rest = ranked[: len(STYLES)], ranked[len(STYLES) :]
    free = (style for meter, style in STYLES.items() if meter not in named)
    series = [Series(m, [m], STYLES[m] if m in STYLES else next(free), totals[m]) for m in named]
    if rest:
        name = rest[0] if len(rest) == 1 else f"{len(rest)} more meters"
        series.append(Series(name, rest, STYLE_OF_THE_REST, sum(totals[meter] for meter in rest)))
    return series


def _x(instant: datetime, chosen: Selection) -> float:
    return 100 * ((instant - chosen.start) / (chosen.end - chosen.start))


def _axes(highest_nanos: int, chosen: Selection) -> Axes:
    round_steps = (cents * 10**power * money.DOLLAR // 100 for power in count() for cents in (1, 2, 5))
    step = next(step for step in round_steps if step * MOST_STEPS >= highest_nanos)
    steps = max(1, -(-highest_nanos // step))
    levels = [(f"{100 - 100 * number / steps:.2f}", _short(number * step)) for number in range(steps + 1)]
    noons = [chosen.start + days * DAY + DAY / 2 for days in range(0, (chosen.end - chosen.start).days, 7)]
    return Axes(steps * step, levels, [(f"{_x(noon, chosen):.2f}", noon.date()) for noon in noons])


def _short(nanos: int) -> str:
    """`$0.50`, `$20` or `$1.5k`"""
    for size, letter in ((1_000_000, "M"), (1_000, "k")):
        if nanos >= size * money.DOLLAR:
            return money.display(nanos // size).rstrip("0").rstrip(".") + letter
    return money.display(nanos).removesuffix(".00")
