"""Expected values that the manual does not fix exactly, and their matching."""

import re
from typing import NamedTuple


class Opaque:
    """A value that the engine picks.  It is learned when first seen."""

    def admits(self, value, known):
        raise NotImplementedError

    def __repr__(self):
        return f"<a new {type(self).__name__}>"


class Number(Opaque):
    """A sequence number.  Those of one line rise with their serial."""

    def __init__(self, above, line, serial):
        self.above = above
        self.line = line
        self.serial = serial

    def admits(self, value, known):
        return isinstance(value, int) and value > self.above and all(
            seen != value and (other.line != self.line or other.serial == self.serial
                               or (other.serial < self.serial) == (seen < value))
            for other, seen in known.items() if isinstance(other, Number))


class Token(Opaque):
    def __init__(self, entity, subqueue, session_id=None):
        self.session_id = session_id    # if it locks a session, and not a message
        self.entity = entity.path
        self.entity_created_at = entity.created_at
        self.subqueue = subqueue
        self.in_session = entity.requires_session and not subqueue

    def admits(self, value, known):
        return value is not None and value not in known.values()


class MessageId(Opaque):
    def admits(self, value, known):
        return bool(re.fullmatch("[0-9a-f]{32}", value or "")) and value not in known.values()

    def __len__(self):
        return 32


class Between(NamedTuple):
    earliest: object
    latest: object


class AnyOf:
    def __init__(self, *values):
        self.values = values

    def __repr__(self):
        return " or ".join(map(repr, self.values))


class AnyOrder(list):
    """Rows in no promised order."""


def matches(expected, actual, known):
    """Compare, adding what is learned to known.  A dict may name only some columns."""
    if isinstance(expected, Opaque):
        if expected not in known and expected.admits(actual, known):
            known[expected] = actual
        return expected in known and known[expected] == actual
    if isinstance(expected, Between):
        return actual is not None and expected.earliest <= actual <= expected.latest
    if isinstance(expected, AnyOf):
        return any(matches(value, actual, known) for value in expected.values)
    if isinstance(expected, AnyOrder):
        return actual is not None and unmatched(expected, actual, known) == ([], [])
    if isinstance(expected, list):
        return (actual is not None and len(expected) == len(actual)
                and all(matches(e, a, known) for e, a in zip(expected, actual)))
    if isinstance(expected, Row):
        return all(value == actual[column] or matches(value, actual[column], known)
                   for column, value in expected.items())
    return expected == actual


class Row(dict):
    """Expected columns.  Those left out are not compared."""

    def __or__(self, columns: dict) -> "Row":
        return Row(self, **columns)


def unmatched(expected, actual, known):
    """Pair rows off, first come first served, and return those left on each side."""
    missing, extra = [], list(actual)
    for row in expected:
        for candidate in extra:
            size = len(known)
            if matches(row, candidate, known):
                extra.remove(candidate)
                break
            while len(known) > size:
                known.popitem()
        else:
            missing.append(row)
    return missing, extra
