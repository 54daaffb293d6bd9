"""What the clients did and were told.  It is kept outside the server, so no crash can rewrite it.

Times are seconds since the epoch, by the one clock that clients and server share.
"""

from dataclasses import dataclass, field
from enum import Enum
from math import inf
from typing import NamedTuple, Optional

IDS_PER_PRODUCER = 10**9


class Outcome(Enum):
    DONE = "done"
    NOT_DONE = "not done"  # refused, rolled back or never tried
    UNKNOWN = "unknown"  # the connection was lost before the answer came


@dataclass
class Send:
    entity: str
    places: tuple  # where a copy of each message must arrive
    ids: range
    outcome: Outcome
    was_prepared: bool = False


@dataclass
class Lock:
    """A lock on a session, or on a batch of messages."""

    place: str
    session: str
    since: float  # read by the statement that took it
    first_until: float  # as promised then
    is_committed: bool
    until: float = 0  # as promised by the latest renewal
    is_flushed: bool = False
    worked_at: float = 0  # when the latest call that succeeded under it was made
    given_up_at: float = inf  # when the first call that would end it was made


@dataclass
class Delivery(Lock):
    ids: list = field(default_factory=list)
    bodies_are_whole: bool = True
    completed: frozenset = frozenset()  # those that it tried to complete
    outcome: Outcome = Outcome.NOT_DONE
    answered_at: float = inf
    work: int = 0  # the number under which a one-transaction consumer wrote its effects
    state_seen: int = 0  # the work that had last set the session's state


@dataclass
class Kill:
    kind: str
    is_crash: bool
    began: float
    ended: float


class Handled(NamedTuple):
    """The effect of a handler's call."""

    place: str
    id: int
    session: Optional[str]
    is_whole: bool


class Retained(NamedTuple):
    """A row of sb.history."""

    entity: str
    id: int
    outcome: str
    is_whole: bool


@dataclass
class History:
    sends: list = field(default_factory=list)
    deliveries: list = field(default_factory=list)
    session_locks: list = field(default_factory=list)
    kills: list = field(default_factory=list)
    errors: list = field(default_factory=list)

    # What the server said once all was quiet
    effects: list = field(default_factory=list)
    leftovers: list = field(default_factory=list)
    handled: list[Handled] = field(default_factory=list)  # in the order of the calls
    retained: list[Retained] = field(default_factory=list)
    leaks: list[tuple[str, int]] = field(default_factory=list)  # a table, and the rows left in it
    repairs: int = 0
