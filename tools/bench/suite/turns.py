"""Timing in turns, so that a change in the machine's speed falls on every contender alike."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

# A contender that takes longer than this for one run gets no second turn.
PATIENCE_SECONDS = 5


@dataclass(frozen=True)
class Turns:
    """The seconds that one run took, in each round."""

    rounds: list[float] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return statistics.median(self.rounds)

    def speed_up_over(self, other: "Turns") -> float:
        """Compares turns of the same round: they are the ones that met the same machine."""
        return statistics.median(theirs / ours for ours, theirs in zip(self.rounds, other.rounds, strict=False))


def alternate(
    contenders: Mapping[str, Callable[[], float]], rounds: int, patience: float = PATIENCE_SECONDS
) -> dict[str, Turns]:
    """Each contender takes a turn when called, and gives the seconds of one run."""
    turns = {name: Turns() for name in contenders}
    for _ in range(rounds):
        for name, take_turn in contenders.items():
            if all(seconds < patience for seconds in turns[name].rounds):
                turns[name].rounds.append(take_turn())
    return turns
