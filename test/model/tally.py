"""Counts what a run reached, so that a check that has gone blind is noticed."""

from collections import Counter, defaultdict

from calls import MODELS
from outcomes import Error

COMMANDS = ["BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT", "RELEASE", "ROLLBACK TO", "COMMIT PREPARED",
            "ROLLBACK PREPARED", "VACUUM", "reset_hints", "time passing", "worker round", "look from outside", "stats"]

# A call can succeed by doing nothing, so these must have happened too.
EVENTS = ["shared content in use", "history: completed", "history: expired", "history: purged", "history: moved",
          "trimming of history", "trimming of a log", "replay", "copy for start_at", "read from a stream",
          "dead letter of a stream", "message to be read again", "purge of a stream", "purge of a log", "move",
          "redrive", "redrive to a source", "rescheduling", "rescheduling of a retry", "unlocking of a message",
          "unlocking of a session", "held back by paused", "held back by max_rate"]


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
        never = [event for event in EVENTS if not self.events[event]]
        if never:
            return f"never happened: {', '.join(never)}"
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
