"""A measure's samples and its verdict."""

import statistics
from dataclasses import dataclass, field


@dataclass
class Result:
    name: str
    title: str
    against: str
    unit: str
    target: float | None
    # The ratio is ours / baseline and may not pass the target; otherwise it is baseline / ours and must reach it.
    ceiling: bool = False
    is_rate: bool = False  # then more is better, and the ratio is ours / baseline
    ours: list[float] = field(default_factory=list)
    baseline: list[float] = field(default_factory=list)

    def add(self, ours: float, baseline: float) -> None:
        self.ours.append(ours)
        self.baseline.append(baseline)

    @property
    def ratio(self) -> float:
        ours, baseline = statistics.median(self.ours), statistics.median(self.baseline)
        return ours / baseline if self.ceiling or self.is_rate else baseline / ours

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        return self.ratio <= self.target if self.ceiling else self.ratio >= self.target

    def as_json(self) -> dict[str, object]:
        return {
            "name": self.name,
            "ours": statistics.median(self.ours),
            "baseline": statistics.median(self.baseline),
            "ratio": self.ratio,
            "target": self.target,
            "met": self.met,
            "unit": self.unit,
            "target_is": "maximum" if self.ceiling else "minimum",
            "ours_samples": self.ours,
            "baseline_samples": self.baseline,
        }
