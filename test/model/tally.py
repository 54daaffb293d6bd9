"""Counts what a run reached, so that a check that has gone blind is noticed."""

from collections import Counter, defaultdict

from calls import MODELS
from outcomes import Error

COMMANDS = ["BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT", "RELEASE", "ROLLBACK TO", "COMMIT PREPARED",
            "ROLLBACK PREPARED", "VACUUM", "reset_hints", "time passing", "worker round", "look from outside", "stats"]


class Tally:
    def __init__(self):
        self.outcomes = defaultdict(Counter)
        self.events = Counter()
        self.sequences = 0
        self.cut_short = 0

    def add(self, operation, answer, events):
        outcome = answer if isinstance(answer, Error) else "empty" if answer == [] else "ok"
        self.outcomes[operation][outcome] += 1
        self.events.update(events)

    def complaint(self):
        never = [operation for operation in (*MODELS, *COMMANDS) if not self.outcomes[operation]["ok"]]
        if never:
            return f"never succeeded: {', '.join(never)}"
        if self.cut_short > self.sequences / 10:
            return "too many sequences were cut short"

    def report(self):
        for operation, outcomes in sorted(self.outcomes.items()):
            print(f"{operation:22}", "  ".join(f"{outcome} {count}" for outcome, count in outcomes.most_common()))
        print()
        for event, count in sorted(self.events.items()):
            print(f"{count:7}  {event}")
        steps = sum(outcomes.total() for outcomes in self.outcomes.values())
        print(f"\n{steps} steps compared in {self.sequences} sequences, {self.cut_short} cut short as too complex")
