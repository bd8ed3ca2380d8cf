"""How a figure is taken and judged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Figure:
    name: str
    unit: str
    # One value of each side for each round.
    measured: Sequence[float]
    against: Sequence[float]
    at_most: float | None = None
    at_least: float | None = None

    @property
    def ratios(self) -> list[float]:
        """Each within one round, so that a drift in the machine's speed cancels out."""
        return [one / other for one, other in zip(self.measured, self.against, strict=True)]

    @property
    def met(self) -> bool:
        ratio = median(self.ratios)
        return ratio >= (self.at_least or 0) and (self.at_most is None or ratio <= self.at_most)

    def cells(self) -> list[str]:
        target = f"<= {self.at_most:g}" if self.at_most else f">= {self.at_least:g}"
        return [
            self.name,
            f"{median(self.measured):,.2f} {self.unit}",
            f"{median(self.against):,.2f} {self.unit}",
            f"{median(self.ratios):.2f}",
            f"{min(self.ratios):.2f} to {max(self.ratios):.2f}",
            target,
            "met" if self.met else "MISSED",
        ]


def interleaved(rounds: int, *sides: Callable[[], float]) -> list[list[float]]:
    """Each side's values, after one round to warm up. The order is reversed each round."""
    values: list[list[float]] = [[] for _ in sides]
    turns = list(zip(sides, values, strict=True))
    for _ in range(rounds + 1):
        for side, taken in turns:
            taken.append(side())
        turns.reverse()
    return [taken[1:] for taken in values]
