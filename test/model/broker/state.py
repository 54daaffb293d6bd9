"""What the model remembers.  Records are immutable, so a copy is a savepoint."""

import copy
from datetime import datetime, timedelta
from typing import NamedTuple, Optional

from .values import AnyOf, Between, Number, Row, Token

MAIN = ""
DEAD = "/$deadletterqueue"
TRANSFER = "/$transfer/$deadletterqueue"

NOT_FOUND = "SB001"
EXISTS = "SB002"
DISABLED = "SB003"
LOCK_LOST = "SB004"
SESSION_LOST = "SB005"
SESSION_HELD = "SB006"
NO_MESSAGE = "SB007"
TOO_LARGE = "SB008"
FULL = "SB009"
UNSUITABLE = "SB010"
BAD_ARGUMENT = "22023"
NO_RIGHT = "42501"
SYNTAX = "42601"


class Refused(Exception):
    """Where several errors apply, the manual lets the call raise any of them."""

    def __init__(self, sqlstates):
        self.sqlstates = sorted(set(sqlstates))


class Entity(NamedTuple):
    path: str
    kind: str
    created_at: datetime
    rules: dict
    altered_at: Optional[datetime] = None
    lock_duration: Optional[timedelta] = None
    max_delivery_count: Optional[int] = None
    retry_delay: Optional[timedelta] = None
    retry_delay_max: Optional[timedelta] = None
    default_ttl: Optional[timedelta] = None
    dead_letter_on_expiry: Optional[bool] = None
    dead_letter_on_filter_error: Optional[bool] = None
    requires_session: Optional[bool] = None
    duplicate_window: Optional[timedelta] = None
    forward_to: Optional[str] = None
    forward_dead_letters_to: Optional[str] = None
    max_size_bytes: Optional[int] = None
    max_message_bytes: Optional[int] = None
    status: Optional[str] = None
    express: Optional[bool] = None
    metadata: Optional[str] = None
    paused: Optional[bool] = None
    max_rate: Optional[float] = None
    retain: Optional[timedelta] = None
    stream: Optional[bool] = None
    started_late: bool = False              # with start_at, and is no stream
    set_by_guest: frozenset = frozenset()   # the names of such forwards
    suspended: frozenset = frozenset()      # those of them whose destination was made again, beyond the guest's rights

    @property
    def root(self):
        """The queue or topic that this is, or belongs to."""
        return self.path.partition("/subscriptions/")[0]

    @property
    def refuses_sends(self):
        return self.status in ("send_disabled", "disabled")

    @property
    def refuses_receives(self):
        return self.status in ("receive_disabled", "disabled")

    def forward_of(self, subqueue):
        return {MAIN: self.forward_to, DEAD: self.forward_dead_letters_to}.get(subqueue)


class Lock(NamedTuple):
    token: Token
    until: datetime
    duration: timedelta
    pid: int
    uncommitted: bool             # and so cannot lapse
    delivery_count: int = 0
    session: Optional[Token] = None

    def kept(self):
        return self._replace(uncommitted=True)

    def renewed(self, until):
        return self._replace(until=until, uncommitted=True)

    def committed(self):
        return self._replace(uncommitted=False)


class Delivery(NamedTuple):
    key: object                   # the message's
    settings: Entity              # as they were then
    delivery_count: int
    in_batch: bool
    prepared: bool = False
    rolled_back_at: Optional[datetime] = None


class Message(NamedTuple):
    key: object                   # stays while the message stays in its entity
    entity: str
    number: Number
    first_number: Number
    body: str
    properties: dict
    message_id: object
    session_id: Optional[str]
    subject: Optional[str]
    enqueued_at: datetime
    envelope: Optional[bytes] = None
    expires_at: Optional[datetime] = None
    scheduled_at: Optional[datetime] = None
    subqueue: str = MAIN
    scheduled: bool = False
    deferred: bool = False
    lock: Optional[Lock] = None   # perhaps lapsed
    pause: Optional[Between] = None
    delivery_count: int = 0
    last_delivery: bool = False   # by the settings of its time
    rolled_back: Optional[Delivery] = None   # the latest, if it was
    hop_count: int = 0
    last_error: Optional[str] = None
    reason: Optional[str] = None
    description: Optional[str] = None
    source: Optional[str] = None
    redriven: bool = False        # since it was last a dead letter

    @property
    def path(self):
        return self.entity + self.subqueue

    def restarted(self, now):
        """With its whole time to live ahead of it again."""
        lifetime = self.expires_at and self.expires_at - (self.scheduled_at if self.scheduled else self.enqueued_at)
        return self._replace(enqueued_at=now, expires_at=lifetime and now + lifetime, scheduled=False)

    @property
    def size(self):
        texts = [self.body, self.message_id, self.session_id, self.subject, self.envelope,
                 *self.properties, *self.properties.values()]
        return sum(len(text) for text in texts if text and text is not True)


class TakenId(NamedTuple):
    at: datetime
    first_number: Number
    may_be_deleted: bool = False


class Kept(NamedTuple):
    """A finished message, or one in a topic's log."""

    message: Message
    outcome: str
    at: Optional[datetime]        # None if it is there only for streams
    by: Optional[str] = None
    was_passed: bool = False      # by every stream, before a seek went back to it


class Position(NamedTuple):
    unread: frozenset = frozenset()   # keys in the log
    partly_read: object = None        # one of them
    copies_read: frozenset = frozenset()  # of that one, by the names of their rules

    def with_unread(self, key: object) -> "Position":
        return self._replace(unread=self.unread | {key})


class World:
    TABLES = ("entities", "messages", "taken_ids", "grants", "sessions", "session_states", "finished", "log",
              "positions")

    def __init__(self, now, superuser):
        # What a rollback undoes.
        self.entities = {}
        self.messages = {}
        self.taken_ids = {}       # (path, message_id): TakenId
        self.grants = {}          # (right, path or None): True
        self.sessions = {}        # (path, session_id): Lock, perhaps lapsed
        self.session_states = {}  # (path, session_id): bytes
        self.finished = {}        # any key: Kept
        self.log = {}             # the message's key: Kept
        self.positions = {}       # a stream's path: Position

        # What it does not.
        self.now = now
        self.superuser = superuser
        self.buckets = {}         # (path, created_at): Bucket; replaced, never changed
        self.known = {}           # Opaque: the engine's value
        self.serial = 0
        self.savepoints = ()      # the first is the transaction's start
        self.deliveries = ()      # those of the open transaction

        # The call in hand.
        self.pid = None
        self.as_guest = False
        self.is_rehearsal = False
        self.choose = None        # picks one of n outcomes that the manual allows
        self.still_stored = None  # the engine's rows after the call, by path and number
        self.still_kept = None    # the same keys of its finished and published messages
        self.first_unread = None  # where its streams stand, by path
        self.answer = []          # the rows that the engine returned
        self.last_removed = None
        self.objections = []
        self.events = []          # for the coverage report

    def copy(self):
        twin = copy.copy(self)
        for name in (*self.TABLES, "known"):
            setattr(twin, name, dict(getattr(self, name)))
        twin.objections = []
        twin.last_removed = None
        twin.events = []
        return twin

    def adopt(self, twin: "World") -> None:
        """Take over what was tried on a copy."""
        for name in (*self.TABLES, "serial"):
            setattr(self, name, getattr(twin, name))
        self.events += twin.events

    def either(self):
        return self.choose(2) == 0

    def in_any_order(self, items):
        items = list(items)
        while items:
            yield items.pop(self.choose(len(items)))

    def object_if(self, condition, sqlstate):
        if condition:
            self.objections.append(sqlstate)

    def refuse_if(self, condition=False, sqlstate=None):
        """End the call if there is this objection, or any earlier one."""
        self.object_if(condition, sqlstate)
        if self.objections:
            raise Refused(self.objections)

    def new_number(self, line):
        self.serial += 1
        highest = max((value for opaque, value in self.known.items() if isinstance(opaque, Number)), default=0)
        return Number(highest, line, self.serial)

    def put(self, message):
        self.messages[message.key] = message
        return message

    def remove(self, message):
        self.last_removed = self.messages.pop(message.key)

    def place_in_line(self, message):
        return self.known.get(message.number, float("inf")), message.number.serial

    def stored_in(self, path):
        return sorted((m for m in self.messages.values() if m.path == path), key=self.place_in_line)

    def subscriptions(self, topic):
        return [e for e in self.entities.values() if e.root == topic.path != e.path]

    def size_of(self, entity):
        sizes = [(m.entity, m.size) for m in self.messages.values()]
        sizes += [(path, len(state)) for (path, _), state in self.session_states.items()]
        return sum(size for path, size in sizes if entity.path in (path, self.entities[path].root))

    def is_unread(self, key: object) -> bool:
        return any(key in position.unread for position in self.positions.values())

    def unread_in(self, topic: Entity) -> list[Kept]:
        return [kept for key, kept in self.log.items() if kept.message.entity == topic.path and self.is_unread(key)]

    def size_of_log(self, topic: Entity, in_hand: Optional[Number] = None, expired: bool = True) -> Between:
        """What is unread counts, but need not if it was passed before a seek, or belongs to the send in hand.

        What has been read may count until a subscription that started late has caught up with it.
        """
        rows = [kept for kept in self.log.values()
                if kept.message.entity == topic.path and (expired or not self.has_expired(kept.message))]
        unread = [kept for kept in rows if self.is_unread(kept.message.key)]
        certain = [kept for kept in unread if not (kept.was_passed or self.has_expired(kept.message) or (
            kept.message.first_number is in_hand and kept.message.number not in self.known))]
        possible = rows if any(subscription.started_late for subscription in self.subscriptions(topic)) else unread
        return Between(*(sum(kept.message.size for kept in each) for each in (certain, possible)))

    def exceeds_quota(self, entity: Entity, more: int = 0, in_hand: Optional[Number] = None) -> bool:
        if entity.max_size_bytes is None:
            return False
        spare = entity.max_size_bytes - self.size_of(entity) - more
        least, most = self.size_of_log(entity, in_hand)
        return spare < least or (spare < most and not self.either())

    def holds(self, lock):
        return lock is not None and (lock.uncommitted or lock.until > self.now)

    def is_locked(self, message):
        return self.holds(message.lock)

    def state_of(self, message):
        if self.is_locked(message):
            return "locked"
        if message.deferred:
            return "deferred"
        if message.scheduled or (message.pause and message.pause.latest > self.now):
            return "scheduled"
        return "active"

    def has_expired(self, message):
        return message.subqueue == MAIN and message.expires_at is not None and message.expires_at <= self.now

    def is_used_up(self, message):
        return (message.subqueue == MAIN and message.delivery_count > 0
                and message.delivery_count >= self.entities[message.entity].max_delivery_count)

    def row(self, message, **columns):
        """The columns that sb.message and sb.messages share."""
        return Row(
            entity=message.path, sequence_number=message.number, body=message.body,
            state=self.state_of(message),
            delivery_count=AnyOf(0, message.delivery_count) if message.scheduled else message.delivery_count,
            locked_until=message.lock.until if self.is_locked(message) else None,
            properties=message.properties, message_id=message.message_id, session_id=message.session_id,
            subject=message.subject, enqueued_at=message.enqueued_at, expires_at=message.expires_at,
            scheduled_at=message.scheduled_at, enqueued_sequence_number=message.first_number,
            hop_count=message.hop_count, last_error=message.last_error, dead_letter_reason=message.reason,
            dead_letter_description=message.description, dead_letter_source=message.source,
            envelope=message.envelope) | columns


def split_path(path):
    """Return the entity's path and the subqueue."""
    path = path.lower().removeprefix("/")
    subqueue = next(suffix for suffix in (TRANSFER, DEAD, MAIN) if path.endswith(suffix))
    return path.removesuffix(subqueue), subqueue
