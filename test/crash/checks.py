"""The guarantees, as checks of a history.  Each yields a line for every breach.

A copy is one message at one place.  A completion whose answer was lost may or may not have happened.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from itertools import zip_longest

from clients import HANDLED, HANDLED_STREAM, RETAINING, RETAINING_TOPIC, STREAM
from history import IDS_PER_PRODUCER, Outcome, Send


def grouped(items, key):
    """Each group is in the order in which the server handed it out."""
    groups = defaultdict(list)
    for item in sorted(items, key=lambda item: item.since):
        groups[key(item)].append(item)
    return groups


def backward_steps(lines: Iterable[tuple[Hashable, int]]) -> Iterator[str]:
    """Takes ids, each with the line in which it must rise."""
    latest: dict[Hashable, int] = {}
    for line, id in lines:
        if id <= latest.get(line, 0):
            yield f"{line} gave {id} after {latest[line]}"
        latest[line] = id


def differences(due: Counter, found: Counter) -> Iterator[str]:
    return (f"{key} is there {found[key]} times, not {due[key]}"
            for key in due.keys() | found.keys() if due[key] != found[key])


class Checker:
    def __init__(self, history):
        self.history = history
        self.crashes = [kill for kill in history.kills if kill.is_crash]
        self.committed_work = {work for work, _ in history.effects}

    @cached_property
    def copies(self):
        """The deliveries of each copy, by place and id."""
        places = defaultdict(dict)
        for place, deliveries in grouped(self.history.deliveries, lambda delivery: delivery.place).items():
            for delivery in deliveries:
                for id in delivery.ids:
                    places[place][id] = (*places[place].get(id, ()), delivery)
        return places

    def each_copy(self):
        for place, copies in self.copies.items():
            for id, deliveries in copies.items():
                yield f"{id} at {place}", id, deliveries

    def completion(self, delivery, id):
        """A transaction's effects show whether it committed."""
        if id not in delivery.completed:
            return Outcome.NOT_DONE
        if delivery.work and delivery.outcome == Outcome.UNKNOWN:
            return Outcome.DONE if delivery.work in self.committed_work else Outcome.NOT_DONE
        return delivery.outcome

    def may_be_completed(self, id, deliveries):
        for delivery in reversed(deliveries):
            if self.completion(delivery, id) != Outcome.NOT_DONE:
                return True
            if delivery.is_committed:
                break
        return False

    @cached_property
    def committed_sends(self) -> list[Send]:
        """If one copy of an unanswered send arrived, then it committed, and all must."""
        arrived = {call.id for call in self.history.handled}.union(*self.copies.values())
        return [send for send in self.history.sends if send.outcome == Outcome.DONE
                or (send.outcome == Outcome.UNKNOWN and not arrived.isdisjoint(send.ids))]

    def due_at(self, places: Iterable[str]) -> Counter:
        return Counter((place, id) for place in places for send in self.committed_sends if place in send.places
                       for id in send.ids)

    def lost(self):
        stored = {id for _, _, id in self.history.leftovers}
        for send in self.committed_sends:
            for place in set(send.places) - set(HANDLED):
                for id in send.ids:
                    deliveries = self.copies[place].get(id, ())
                    if id not in stored and not self.may_be_completed(id, deliveries):
                        yield f"{id} at {place} is gone uncompleted, after {len(deliveries)} deliveries"

    def invented(self):
        for place, copies in self.copies.items():
            sent = {id for send in self.history.sends if place in send.places and send.outcome != Outcome.NOT_DONE
                    for id in send.ids}
            yield from (f"{id} at {place} was never sent there" for id in copies.keys() - sent)

    def damaged(self):
        yield from (f"a body among {delivery.ids[:5]} at {delivery.place}"
                    for delivery in self.history.deliveries if not delivery.bodies_are_whole)
        yield from (f"the body of {row}" for row in self.history.handled + self.history.retained if not row.is_whole)

    def resurrected(self):
        """A completion can wait for a later receive, and succeed if that rolls back."""
        for name, id, deliveries in self.each_copy():
            for position, delivery in enumerate(deliveries[:-1]):
                if self.completion(delivery, id) == Outcome.DONE and any(
                        delivery.work or later.is_committed or later.since > delivery.answered_at
                        for later in deliveries[position + 1:]):
                    yield f"{name} came back after its completion at {delivery.answered_at}"

    def overlap(self, lock, later):
        """A crash may undo a lock that was never flushed, whose token must then fail.

        As with a completion, a renewal that was made in time can outwait a later lock that rolls back.
        """
        if later.since < lock.worked_at and (later.is_committed or not lock.is_committed):
            return True
        promised = max(lock.first_until, lock.until if later.is_committed else 0)
        return later.since < min(promised, lock.given_up_at) and (lock.is_flushed or not any(
            lock.since < crash.ended and crash.began < later.since for crash in self.crashes))

    def overlaps(self, name, locks):
        previous = committed = None
        for later in locks:
            for lock in (previous, committed):
                if lock is not None and self.overlap(lock, later):
                    yield f"{name} was locked at {later.since}, while its lock from {lock.since} held"
                    break
            previous = later
            committed = later if later.is_committed else committed

    def messages_locked_twice(self):
        for name, _, deliveries in self.each_copy():
            if len(deliveries) > 1:
                yield from self.overlaps(name, deliveries)

    def sessions_locked_twice(self):
        for name, locks in grouped(self.history.session_locks, lambda lock: (lock.place, lock.session)).items():
            yield from self.overlaps(name, locks)

    @cached_property
    def sessions(self):
        return grouped((delivery for delivery in self.history.deliveries if delivery.session is not None),
                       lambda delivery: (delivery.place, delivery.session))

    def out_of_order(self):
        """Each batch is the lowest ids that had not yet had their last delivery."""
        for (place, session), deliveries in self.sessions.items():
            pending = deque(sorted({id for delivery in deliveries for id in delivery.ids}))
            for delivery in deliveries:
                head = [pending.popleft() for _ in range(min(len(delivery.ids), len(pending)))]
                if head != delivery.ids:
                    got, due = next(pair for pair in zip_longest(delivery.ids, head) if pair[0] != pair[1])
                    yield f"session {session} at {place} gave {got} when {due} was next"
                    break
                pending.extendleft(id for id in reversed(head) if self.copies[place][id][-1] is not delivery)

    def streams_out_of_order(self) -> Iterator[str]:
        """A read counts if it was the message's last.  A producer ends one transaction before it begins the next."""
        reads = grouped(self.history.deliveries, lambda delivery: delivery.place)[STREAM]
        ids = [(STREAM, id) for read in reads for id in read.ids if self.copies[STREAM][id][-1] is read]
        ids += [(call.place, call.id) for call in self.history.handled if call.place == HANDLED_STREAM]
        return backward_steps(((place, id // IDS_PER_PRODUCER), id) for place, id in ids)

    def handled_out_of_order(self) -> Iterator[str]:
        return backward_steps((call.session, call.id) for call in self.history.handled
                              if call.place.endswith("/ordered"))

    def not_handled_exactly_once(self) -> Iterator[str]:
        return differences(self.due_at(HANDLED), Counter((call.place, call.id) for call in self.history.handled))

    def misremembered(self) -> Iterator[str]:
        """In the end every copy has been completed."""
        due = Counter((place, id, "completed") for place, id in self.due_at(set(RETAINING.values())))
        due.update((send.entity, id, "published") for send in self.committed_sends if send.entity == RETAINING_TOPIC
                   for id in send.ids)
        return differences(due, Counter((RETAINING.get(row.entity, row.entity), row.id, row.outcome)
                                        for row in self.history.retained))

    def stale_states(self):
        for name, deliveries in self.sessions.items():
            state = 0
            for delivery in deliveries:
                if delivery.work in self.committed_work:
                    if delivery.state_seen != state:
                        yield f"{name} had state {delivery.state_seen} after it was set to {state}"
                    state = delivery.work

    def not_exactly_once(self):
        places = {}
        for delivery in self.history.deliveries:
            if delivery.work:
                places[delivery.work] = delivery.place
                if delivery.outcome == (Outcome.NOT_DONE if delivery.work in self.committed_work else Outcome.DONE):
                    yield f"the effects of work {delivery.work} belie its outcome, {delivery.outcome.value}"
        for place in self.copies:
            counts = Counter(id for work, ids in self.history.effects if places[work] == place for id in ids)
            yield from (f"{id} at {place} had {count} effects" for id, count in counts.items() if count > 1)

    def stranded(self):
        yield from (f"{entity} is left with {what} {id}" for entity, what, id in self.history.leftovers)
        if self.history.repairs:
            yield f"the audit made {self.history.repairs} repairs"

    def leaked(self):
        return (f"{count} rows are left in {table}" for table, count in self.history.leaks if count)

    def breaches(self):
        return {
            "no acknowledged send is lost": self.lost(),
            "nothing arrives that was not sent": self.invented(),
            "no body is damaged": self.damaged(),
            "no completed message comes back": self.resurrected(),
            "no message has two valid locks": self.messages_locked_twice(),
            "no session has two valid locks": self.sessions_locked_twice(),
            "each session keeps its order": self.out_of_order(),
            "each session keeps its state": self.stale_states(),
            "one-transaction consumers have their effects exactly once": self.not_exactly_once(),
            "each stream keeps each sender's order": self.streams_out_of_order(),
            "handlers have their effects exactly once": self.not_handled_exactly_once(),
            "a handler keeps each session's order": self.handled_out_of_order(),
            "history has exactly what was published and completed": self.misremembered(),
            "nothing is stranded": self.stranded(),
            "nothing is kept once it is not retained": self.leaked(),
            "no client meets an unexpected error": self.history.errors,
        }
