"""Finding, among the outcomes that the model allows, the one that the engine chose.

Wherever the manual leaves something open, the model calls world.choose(n).  A
step is replayed with other answers, those with the fewest departures from 0
first, until one run agrees with the engine.
"""

from collections import deque

from broker import views
from broker.state import Refused
from broker.values import Opaque, matches, unmatched

MAX_RUNS = 300


class Mismatch(AssertionError):
    pass


class TooComplex(Exception):
    """No verdict: a step has too many allowed outcomes to try."""


class Error(str):
    """An answer that is a SQLSTATE."""


def readable(value, known):
    if isinstance(value, Opaque):
        return known.get(value, value)
    if isinstance(value, dict):
        return "{%s}" % ", ".join(f"{column}: {readable(item, known)}"
                                  for column, item in value.items() if item not in (None, {}))
    if isinstance(value, list):
        return "".join(f"\n    {readable(item, known)}" for item in value) or "nothing"
    return value


def answer_differs(world, expected, answer):
    if isinstance(expected, Refused):
        if not (isinstance(answer, Error) and answer in expected.sqlstates):
            return f"expected error {' or '.join(expected.sqlstates)}\nbut got {readable(answer, {})}"
    elif isinstance(answer, Error) or not matches(expected, answer, world.known):
        return f"expected {readable(expected, world.known)}\nbut got {readable(answer, {})}"


def view_differs(world, name, rows):
    """Pair rows off within small groups, which is quicker and reports better."""
    groups = {}
    for side, side_rows in enumerate((getattr(views, name)(world), rows)):
        for row in side_rows:
            groups.setdefault((row["entity"], row.get("body")), ([], []))[side].append(row)
    missing, extra = [], []
    for expected, actual in groups.values():
        left = unmatched(expected, sorted(actual, key=lambda row: row.get("sequence_number", 0)), world.known)
        missing += left[0]
        extra += left[1]
    if missing and len(missing) == len(extra):
        wrong = min(([column for column, value in missing[0].items()
                      if not matches(value, row[column], dict(world.known))] for row in extra), key=len)
        name += f", column {', '.join(wrong)},"
    if missing or extra:
        return f"sb.{name} should have {readable(missing, world.known)}\nbut has {readable(extra, {})}"


def explain(world, step, answer, observed, positions):
    """Return the world after step(world), in a run that gives this answer and these views."""
    queue = deque([()])
    answer_difference = view_difference = None
    for _ in range(MAX_RUNS):
        script = queue.popleft()
        taken = []

        def choose(n):
            if n == 1:
                return 0
            taken.append(script[len(taken)] if len(taken) < len(script) else 0)
            if len(taken) > len(script):
                queue.extend((*taken[:-1], other) for other in range(1, n))
            return taken[-1]

        trial = world.copy()
        trial.choose = choose
        trial.still_stored = {(row["entity"], row["sequence_number"]): row for row in observed["messages"]}
        trial.still_kept = {(row["entity"], row["sequence_number"]) for row in observed["kept"]}
        trial.first_unread = {row["entity"]: row["first_unread"] for row in positions}
        trial.answer = answer if isinstance(answer, list) else []
        difference = answer_differs(trial, step(trial), answer)
        answer_difference = answer_difference or difference
        if not difference:
            difference = next(filter(None, (view_differs(trial, *view) for view in observed.items())), None)
            if not difference:
                return trial
            view_difference = min(view_difference or difference, difference, key=len)
        if not queue:
            raise Mismatch(view_difference or answer_difference)
    raise TooComplex(view_difference or answer_difference)
