"""Drawing steps that suit the model's state: mostly sensible, sometimes wrong.

Names and durations are few, so that steps meet one another's effects.
"""

from datetime import datetime, timedelta
from functools import cache
from typing import Optional

from hypothesis import strategies as st

from broker import rules
from broker.entities import DEFAULTS, FORWARDS, NOT_FOR_STREAMS
from broker.history import retained
from broker.rights import GUEST
from broker.state import DEAD, MAIN, TRANSFER, Message
from broker.streams import waiting
from broker.values import Number, Token

QUEUES = ["q1", "q2", "q3"]
TOPICS = ["t1", "t2"]
SUBSCRIPTIONS = ["a", "b"]
RULES = ["r1", "r2", "$Default"]
PATHS = QUEUES + TOPICS + ["t1/subscriptions/a", "t2/subscriptions/b"]
MESSAGE_IDS = ["a", "b", "c", "a", "b", "c", ""]
SESSION_IDS = ["s1", "s1", "s2", "s3"]
RIGHTS = ["send", "listen", "manage", "peek", "create"]


def seconds(*counts):
    return [timedelta(seconds=count) for count in counts]


DURATIONS = seconds(20, 60, 200)

# On both sides of the sizes at which content is shared among copies, is stored apart for one, and is compressed.
PADDINGS = ["." * length for length in (150, 250, 450, 1100, 2500)]

# How often in a hundred a new entity has each setting, and its values.
SETTINGS = {
    "lock_duration": (40, DURATIONS),
    "max_delivery_count": (65, [1, 2, 2, 3, 3, 4] * 4 + [0]),
    "retry_delay": (30, seconds(10, 30)),
    "retry_delay_max": (15, seconds(30, 70, 30, 70, 20)),
    "default_ttl": (25, DURATIONS + seconds(600)),
    "dead_letter_on_expiry": (50, [True, True, False]),
    "dead_letter_on_filter_error": (30, [False, True]),
    "requires_session": (25, [True] * 9 + [False]),
    "duplicate_window": (30, DURATIONS + seconds(600)),
    "forward_to": (20, None),
    "forward_dead_letters_to": (25, None),
    "max_size_bytes": (15, [100, 400, 3000]),
    "max_message_bytes": (5, [20, 1000]),
    "status": (8, ["active", "active", "active", "send_disabled", "receive_disabled", "disabled"]),
    "express": (4, [True, False]),
    "metadata": (4, ["note"]),
    "stream": (35, [True] * 9 + [False]),
    "paused": (4, [True, False]),
    "max_rate": (8, [0.07, 0.7, 2.5]),
    "retain": (40, DURATIONS + seconds(3000, 3000)),
}


@cache
def index_below(n):
    return st.sampled_from(range(n))


class Chooser:
    """Has a method for each routine, which draws its arguments.  None means to leave one out."""

    def __init__(self, draw, world):
        self.draw = draw
        self.world = world

    def pick(self, options):
        return options[self.draw(index_below(len(options)))]

    def chance(self, percent):
        return self.draw(index_below(100)) >= 100 - percent

    def maybe(self, percent, options):
        return self.pick(options) if self.chance(percent) else None

    def mostly(self, *ever_worse):
        """Pick from the first list that has anything, or now and then from a later one."""
        lists = [options for options in ever_worse if options]
        while len(lists) > 1 and self.chance(12):
            lists.pop(0)
        return self.pick(lists[0])

    def paths(self, *kinds):
        return [e.path for e in self.world.entities.values() if e.kind in kinds]

    def messages(self, state=None):
        return [m for m in self.world.messages.values() if state in (None, self.world.state_of(m))]

    def entity(self):
        return self.mostly(list(self.world.entities), PATHS)

    def target(self):
        targets = self.paths("queue", "topic")
        return self.mostly([p for p in targets if not self.world.entities[p].refuses_sends], targets, PATHS)

    def source(self):
        closed = set(self.session_entities()) - {token.entity for token in self.held_sessions()}
        stocked = [m.path for m in self.messages() if self.is_readable(m) and m.path not in closed]
        active = [m.path for m in self.messages("active") if m.path in stocked]
        return self.mostly(active + stocked, [m.path for m in self.messages()] + self.paths("queue", "subscription"),
                           [path + subqueue for path in PATHS for subqueue in (MAIN, DEAD, TRANSFER)])

    def session_entities(self):
        return [e.path for e in self.world.entities.values() if e.requires_session]

    def is_readable(self, message):
        entity = self.world.entities[message.entity]
        forwards = entity.forward_to and message.subqueue == MAIN
        return not (entity.kind == "topic" or entity.refuses_receives or forwards)

    def tokens(self, of_sessions):
        return [token for token in self.world.known
                if isinstance(token, Token) and bool(token.session_id) == of_sessions][-6:]

    def token(self):
        return self.mostly([m.lock.token for m in self.messages("locked")], self.tokens(of_sessions=False))

    def held_sessions(self):
        return [lock.token for lock in self.world.sessions.values() if self.world.holds(lock)]

    def token_for(self, path, session_ids):
        """Usually one that fits, if the path has sessions."""
        held = [token for token in self.held_sessions() if token.entity == path]
        if held:
            return self.mostly([token for token in held if token.session_id in session_ids], held,
                               self.tokens(of_sessions=True))
        return self.maybe(4, self.tokens(of_sessions=True) or [None])

    def mode(self):
        return self.maybe(20, ["receive_and_delete"])

    def changes(self):
        return self.maybe(15, [{"colour": "red"}, {"tried": "yes"}, {"note": PADDINGS[2]}])

    def past(self) -> datetime:
        """Sometimes the very moment at which a message was retained."""
        moments = [kept.at for kept in retained(self.world)]
        return self.pick(moments) if moments and self.chance(40) else self.world.now - self.pick(seconds(10, 5000))

    def body(self):
        """Each is unique.  Long ones fill quotas, and are shared between copies."""
        self.world.serial += 1
        return f"m{self.world.serial}" + (self.maybe(25, PADDINGS) or "")

    def setting(self, name, path):
        if name in FORWARDS:
            return self.mostly([other for other in self.paths("queue", "topic") if other != path] or PATHS[:1], PATHS)
        return self.pick(SETTINGS[name][1])

    def definition(self, kind, path):
        arguments = {name: self.setting(name, path) for name, (percent, _) in SETTINGS.items()
                     if name in DEFAULTS[kind] and self.chance(percent)}
        old = self.world.entities.get(path)
        if old and old.kind == kind != "topic" and self.chance(90):
            arguments["requires_session"] = old.requires_session
            arguments["stream"] = old.stream
        if arguments.get("stream") and self.chance(95):
            arguments = {name: value for name, value in arguments.items() if name not in NOT_FOR_STREAMS}
        if arguments.get("requires_session") and self.chance(90):
            arguments.pop("forward_to", None)
        flag = self.maybe(80 if path in self.world.entities else 10, ["or_replace", "or_replace", "if_not_exists"])
        return {**arguments, flag: True} if flag else arguments

    def rule(self):
        return dict(filter=self.maybe(40, [*rules.FILTERS] * 3 + [rules.UNPARSABLE]),
                    correlation=self.maybe(12, rules.CORRELATIONS), action=self.maybe(30, [*rules.ACTIONS]))

    def unused(self, names, others):
        return self.mostly([name for name in names if name not in self.world.entities], names, others)

    def create_queue(self):
        name = self.unused(QUEUES, TOPICS)
        return dict(name=name, **self.definition("queue", name))

    def create_topic(self):
        name = self.unused(TOPICS, QUEUES)
        return dict(name=name, **self.definition("topic", name))

    def create_subscription(self):
        paths = [f"{topic}/subscriptions/{name}" for topic in self.paths("topic") for name in SUBSCRIPTIONS]
        path = self.unused(paths, ["t2/subscriptions/a", "q1/subscriptions/a"])
        topic, name = path.split("/subscriptions/")
        return dict(topic=topic, name=name, start_at=self.past() if self.chance(5) else None, **self.rule(),
                    **self.definition("subscription", path))

    def subscribe_late(self) -> Optional[dict]:
        topics = [kept.message.entity for kept in retained(self.world) if kept.outcome == "published"]
        if topics:
            topic = self.pick(topics)
            return dict(topic=topic, name="late", start_at=self.past(), **self.rule(),
                        **self.definition("subscription", f"{topic}/subscriptions/late"))

    def alter_entity(self):
        path = self.entity()
        entity = self.world.entities.get(path)
        suitable = [name for name in DEFAULTS[entity.kind if entity else "queue"] if name != "stream"]
        in_force = [name for name in suitable if entity and getattr(entity, name) != DEFAULTS[entity.kind][name]]
        if entity and entity.status != "active" and self.chance(50):
            return dict(entity=path, status="active")
        if entity and entity.paused and self.chance(50):
            return dict(entity=path, paused=False)
        if in_force and self.chance(30):
            return dict(entity=path, reset=[self.pick(in_force)])
        favoured = [name for name in (*FORWARDS, "status", "paused", "retain") if name in suitable]
        name = self.mostly(suitable + favoured * 2, [name for name in SETTINGS if name != "stream"])
        return {"entity": path, name: self.setting(name, path)}

    def drop_entity(self):
        return dict(entity=self.entity(), if_exists=self.maybe(30, [True]))

    def subscription(self):
        return self.mostly(self.paths("subscription"), PATHS)

    def create_rule(self):
        return dict(subscription=self.subscription(), name=self.pick(RULES), or_replace=self.maybe(50, [True]),
                    **self.rule())

    def drop_rule(self):
        return dict(subscription=self.subscription(), name=self.pick(RULES), if_exists=self.maybe(50, [True]))

    def fields(self):
        return dict(
            entity=self.target(), session_id=self.maybe(88 if self.session_entities() else 15, SESSION_IDS),
            subject=self.maybe(25, ["urgent", "calm"]),
            properties=self.maybe(50, [{"colour": "red"}, {"colour": "blue"}, {"colour": True}] * 2
                                  + [{"colour": "red", "note": PADDINGS[2]}]),
            envelope=self.maybe(8, [b".", PADDINGS[2].encode()]),
            ttl=self.maybe(20, DURATIONS), delay=self.maybe(15, DURATIONS),
            scheduled_at=self.maybe(5, [self.world.now + offset for offset in seconds(50, -50)]),
            via=self.target() if self.chance(8) else None)

    def send(self):
        return dict(self.fields(), body=self.body(), message_id=self.maybe(50, MESSAGE_IDS))

    explain_route = send

    def publish(self) -> dict:
        return dict(self.send(), entity=self.pick(self.paths("topic") or TOPICS))

    def send_batch(self):
        bodies = [self.body() for _ in range(self.pick([2, 3, 4]))]
        ids = [self.maybe(80, MESSAGE_IDS) for _ in bodies] if self.chance(40) else None
        return dict(self.fields(), bodies=bodies, message_ids=ids)

    def cancel_scheduled(self):
        if self.world.messages:
            message = self.mostly([m for m in self.messages() if m.scheduled], self.messages())
            return dict(entity=message.entity, sequence_number=self.pick([message.number, message.first_number]))

    def receive(self):
        path = self.source()
        token = self.token_for(path, [m.session_id for m in self.world.stored_in(path)])
        return dict(entity=path, max_messages=self.maybe(50, [2, 3, 10] * 6 + [0]), mode=self.mode(),
                    lock_duration=None if token else self.maybe(20, DURATIONS), session_token=token)

    def streams(self) -> list[str]:
        return list(self.world.positions)

    def streams_behind(self) -> list[str]:
        return [path for path in self.streams() if waiting(self.world, self.world.entities[path])]

    def read_stream(self) -> Optional[dict]:
        if self.streams():
            return dict(entity=self.mostly(self.streams_behind(), self.streams()),
                        max_messages=self.maybe(50, [2, 3, 10]), mode="receive_and_delete")

    def purge_stream(self) -> Optional[dict]:
        if behind := self.streams_behind():
            path = self.pick(behind)
            return dict(entity=self.pick([path, self.world.entities[path].root]), max_messages=self.maybe(50, [1, 2]),
                        before=self.past() if self.chance(15) else None)

    def add_stream_rule(self) -> Optional[dict]:
        """With an action, so that a message may give several copies or fail."""
        if self.streams():
            return dict(subscription=self.pick(self.streams()), name=self.pick(RULES[:2]), or_replace=True,
                        action=self.pick([*rules.ACTIONS, rules.FAILING]))

    def seek(self) -> Optional[dict]:
        if self.streams():
            moments = [kept.message.enqueued_at for kept in self.world.log.values()]
            return dict(subscription=self.mostly(self.streams(), PATHS),
                        position=self.pick(moments + [self.past(), self.world.now + DURATIONS[0]]))

    def receive_deferred(self):
        deferred = [m for m in self.messages() if m.deferred]
        if deferred:
            first = self.mostly(deferred, self.messages())
            others = [m for m in deferred if m.path == first.path and m is not first and self.chance(40)]
            return dict(entity=first.path, sequence_numbers=[m.number for m in [first, *others]], mode=self.mode(),
                        session_token=self.token_for(first.path, [first.session_id]))

    def peek(self):
        numbers = [number for number in self.world.known if isinstance(number, Number)][-6:]
        path = self.pick(self.streams() + [self.source()] * 2)
        return dict(entity=path, max_messages=self.maybe(50, [1, 3, 100]),
                    from_sequence_number=self.maybe(30, numbers) if numbers else None,
                    session_id=self.maybe(15, SESSION_IDS))

    def wait(self):
        if not self.world.savepoints:
            paths = {self.source(), self.pick(self.session_entities() + self.streams() + [self.source()])}
            return dict(entities=sorted(paths), timeout=timedelta(0),
                        session_tokens=self.maybe(40, [[token] for token in self.held_sessions()] or [None]))

    def settlement(self, **arguments):
        if self.messages("locked") or (self.tokens(of_sessions=False) and self.chance(15)):
            return dict(lock_token=self.token(), **arguments)

    def complete(self):
        return self.settlement()

    def complete_batch(self):
        if self.settlement():
            return dict(lock_tokens=list(dict.fromkeys(self.token() for _ in range(3))))

    def abandon(self):
        return self.settlement(delay=self.maybe(20, DURATIONS), error=self.maybe(30, ["broke", "busy"]),
                               properties=self.changes())

    def release(self):
        return self.settlement()

    def defer(self):
        return self.settlement(properties=self.changes())

    def dead_letter(self):
        return self.settlement(reason=self.maybe(70, ["Bad"]), description=self.maybe(40, ["why"]),
                               properties=self.changes())

    def renew_lock(self):
        return self.settlement(lock_duration=self.maybe(40, DURATIONS))

    def accept_session(self):
        if self.session_entities() or self.chance(5):
            return dict(entity=self.mostly(self.session_entities(), [self.source()]),
                        session_id=self.maybe(35, SESSION_IDS), lock_duration=self.maybe(50, DURATIONS + seconds(600)))

    def session_call(self, **arguments):
        if self.held_sessions() or (self.tokens(of_sessions=True) and self.chance(20)):
            return dict(session_token=self.mostly(self.held_sessions(), self.tokens(of_sessions=True)), **arguments)

    def renew_session(self):
        return self.session_call(lock_duration=self.maybe(40, DURATIONS))

    def close_session(self):
        return self.session_call()

    def get_session_state(self):
        return self.session_call()

    def set_session_state(self):
        return self.session_call(state=self.maybe(80, [b"one", b"two" * 30]))

    def gather(self) -> Optional[dict]:
        """Has dead letters forwarded where there are some."""
        sources = [m.entity for m in self.messages() if m.subqueue == DEAD]
        if sources and self.paths("queue"):
            return dict(entity=self.pick(sources), forward_dead_letters_to=self.pick(self.paths("queue")))

    def redrive_gathered(self) -> Optional[dict]:
        if paths := [m.path for m in self.messages() if m.source]:
            return dict(dead_letter_path=self.pick(paths), max_messages=self.maybe(25, [1, 2]))

    def redrive(self):
        dead = [m for m in self.messages() if m.subqueue != MAIN or m.source]
        if dead:
            message = self.mostly(dead, self.messages())
            return dict(dead_letter_path=message.path, max_messages=self.maybe(25, [1, 2]),
                        sequence_numbers=self.maybe(15, [[message.number]]),
                        with_reason=self.maybe(15, ["Bad", "MaxDeliveryCountExceeded"]),
                        destination=self.target() if self.chance(25) else None)

    def numbers_near(self, message: Message) -> list[Number]:
        return [message.number] + [m.number for m in self.world.stored_in(message.path)[:4] if self.chance(30)]

    def move(self) -> Optional[dict]:
        if self.world.messages:
            message = self.pick(self.messages())
            destination = self.entity() + self.pick([MAIN] * 12 + [DEAD] * 3 + [TRANSFER])
            return dict(source=message.path, destination=destination, max_messages=self.maybe(30, [1, 2]),
                        sequence_numbers=self.numbers_near(message) if self.chance(40) else None)

    def edit(self) -> Optional[dict]:
        if self.world.messages:
            message = self.pick(self.messages())
            return dict(entity=self.mostly([message.path], PATHS), sequence_number=message.number,
                        body=self.body() if self.chance(60) else None,
                        properties=self.maybe(50, [{"tried": "again"}, {"note": PADDINGS[2]}]),
                        remove_properties=self.maybe(20, [["colour"]]))

    def reschedule(self) -> Optional[dict]:
        if self.messages("scheduled"):
            pausing = [m for m in self.messages("scheduled") if not m.scheduled]
            message = self.mostly(self.messages("scheduled") + pausing * 3, self.messages())
            return dict(entity=message.path, sequence_numbers=self.numbers_near(message),
                        scheduled_at=self.maybe(60, [self.world.now + offset for offset in seconds(10, 100, -50)]))

    def unlock(self) -> Optional[dict]:
        if self.held_sessions() and self.chance(50):
            token = self.pick(self.held_sessions())
            return dict(entity=token.entity, session_id=self.maybe(60, [token.session_id] * 3 + SESSION_IDS[-1:]))
        if self.messages("locked"):
            message = self.mostly(self.messages("locked"), self.messages())
            return dict(entity=message.path, sequence_numbers=self.numbers_near(message) if self.chance(50) else None,
                        session_id=self.maybe(5, SESSION_IDS))

    def replay(self) -> Optional[dict]:
        sources = [kept.message.path for kept in retained(self.world)]
        if sources or self.chance(10):
            source = self.mostly(sources, [self.entity()])
            destinations = [self.mostly(self.paths("queue", "subscription"), PATHS)]
            return dict(entity=source, since=self.past(), until=self.past() if self.chance(15) else None,
                        destination=self.maybe(95 if source in TOPICS else 50, destinations))

    def purge(self):
        message = self.maybe(30, self.messages() or [None])
        stocked = [m.path for m in self.messages()] + self.streams()
        return dict(entity=message.path if message else self.mostly(stocked, PATHS),
                    sequence_numbers=message and self.numbers_near(message), max_messages=self.maybe(50, [1, 2]),
                    before=self.maybe(20, [self.world.now - age for age in seconds(10, 100)]),
                    states=self.maybe(40, [["active"], ["locked"], ["scheduled", "deferred"]]),
                    session_id=self.maybe(15, SESSION_IDS))

    def grant(self):
        return dict(rights=self.pick(RIGHTS), role=GUEST, entity=None if self.chance(25) else self.entity())

    def revoke(self):
        if self.world.grants:
            right, path = self.pick(list(self.world.grants))
            return dict(rights=right, role=GUEST, entity=path)

    def has_right(self):
        return dict(right_name=self.pick(RIGHTS[:-1]), entity=self.entity(), role=GUEST)
