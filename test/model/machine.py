"""The state machine that Hypothesis drives."""

import re
from collections import Counter

from hypothesis import note, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from calls import MODELS, Call
from checker import Checker
from outcomes import TooComplex
from strategies import Chooser, seconds

# How often each step is drawn.  A name is a routine or a method of Checker.
USUAL = Counter(
    send=14, send_batch=5, explain_route=2, receive=22, peek=2, wait=2, cancel_scheduled=2, receive_deferred=5,
    complete=4, complete_batch=2, abandon=7, release=2, defer=4, dead_letter=3, renew_lock=3,
    accept_session=7, renew_session=2, close_session=2, get_session_state=2, set_session_state=2,
    create_queue=1, create_topic=1, create_subscription=1, alter_entity=5, drop_entity=1, create_rule=1, drop_rule=1,
    redrive=3, purge=2, move=2, edit=1, reschedule=1, unlock=1, replay=1, gather=2, redrive_gathered=4,
    seek=1, publish=5, read_stream=5, purge_stream=5, add_stream_rule=2, subscribe_late=1,
    read_stats=6, grant=1, revoke=1, has_right=1,
    advance=9, worker_round=3, await_worker=4, switch_connection=3, vacuum=1, reset_hints=1,
    look_from_outside=2, begin=5, commit=4, rollback=5, commit_prepared=2, rollback_prepared=2,
    savepoint=8, release_savepoint=5, rollback_to_savepoint=10)

# The least and the most savepoints, counting BEGIN as one, with which a step is possible.
DEPTHS = {
    **dict.fromkeys(["begin", "worker_round", "await_worker", "switch_connection", "vacuum", "reset_hints"], (0, 0)),
    **dict.fromkeys(["look_from_outside", "commit", "rollback", "commit_prepared", "rollback_prepared"], (1, 4)),
    **dict.fromkeys(["release_savepoint", "rollback_to_savepoint"], (2, 4)),
    "savepoint": (1, 3),
}

# Steps that call a routine with arguments of a certain kind.
SPECIAL_CASES = {"publish": "send", "read_stream": "receive", "purge_stream": "purge",
                 "add_stream_rule": "create_rule", "subscribe_late": "create_subscription",
                 "gather": "alter_entity", "redrive_gathered": "redrive"}

ISOLATION_LEVELS = ["READ COMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]
FIRST_STEPS = ["create_queue", "create_topic", "create_queue", "create_subscription", "create_subscription"]


def mix(**more):
    return list((USUAL + Counter(more)).elements())


@st.composite
def steps(draw, world, names, guest_percent=0):
    """A method of Checker and its arguments, or None if the step that was drawn is not possible."""
    chooser = Chooser(draw, world)
    name = chooser.pick(names)
    least, most = DEPTHS.get(name, (0, 4))
    if not least <= len(world.savepoints) <= most:
        return None
    if name == "advance":
        return name, chooser.pick(seconds(5, 15, 25, 45, 65, 250))
    if name == "begin":
        return name, chooser.pick(ISOLATION_LEVELS)
    routine = SPECIAL_CASES.get(name, name)
    if routine not in MODELS:
        return (name,)
    arguments = getattr(chooser, name)()
    return arguments and ("call", Call(routine, {key: value for key, value in arguments.items()
                                                 if value is not None or key == "state"},
                                       as_guest=chooser.chance(guest_percent), guarded=chooser.chance(65)))


class BrokerMachine(RuleBasedStateMachine):
    """Hypothesis turns rules off at random, so each is a full mix of steps, with its own emphasis."""

    def __init__(self, connections, tally):
        super().__init__()
        self.script = []
        self.checker = Checker(connections, tally, self.script.append)
        self.ended = False
        tally.sequences += 1

    def take(self, data, names, guest_percent=0):
        step = not self.ended and data.conjecture_data.draw(steps(self.checker.world, names, guest_percent))
        if step:
            self.run(*step)

    def run(self, method, *arguments):
        self.ended = True
        try:
            getattr(self.checker, method)(*arguments)
            self.ended = False
        except TooComplex:
            self.checker.tally.cut_short += 1

    def _print_step(self, *_):
        """The script says it better."""

    @initialize(data=st.data())
    def define(self, data):
        for name in FIRST_STEPS:
            self.take(data, [name])

    @rule(data=st.data())
    def consume(self, data, names=mix(receive=15, abandon=8, defer=4, receive_deferred=4)):
        self.take(data, names)

    @rule(data=st.data())
    def transact(self, data, names=mix(begin=20, savepoint=8, rollback_to_savepoint=8, receive=10)):
        self.take(data, names)

    @rule(data=st.data())
    def linger(self, data, names=mix(advance=15, await_worker=8, send=5)):
        self.take(data, names)

    @rule(data=st.data())
    def administer(self, data, names=mix(alter_entity=20, create_queue=2, create_topic=2, create_subscription=4,
                                         create_rule=4, drop_entity=1, await_worker=6)):
        self.take(data, names)

    @rule(data=st.data())
    def work_in_sessions(self, data, names=mix(accept_session=12, renew_session=4, close_session=3, receive=15,
                                               unlock=3)):
        self.take(data, names)

    @rule(data=st.data())
    def mend(self, data: st.DataObject, names: list[str] = mix(
            move=10, edit=8, reschedule=10, unlock=14, redrive=8, replay=8, dead_letter=8, send=8)) -> None:
        self.take(data, names)

    @rule(data=st.data())
    def publish(self, data: st.DataObject, names: list[str] = mix(
            publish=25, read_stream=25, seek=5, purge_stream=6, add_stream_rule=8, subscribe_late=6, replay=4)) -> None:
        self.take(data, names)

    @rule(data=st.data())
    def admit_guest(self, data, names=mix(grant=12, revoke=2)):
        self.take(data, names, guest_percent=35)

    def teardown(self):
        try:
            if not self.ended and self.checker.in_transaction:
                self.run("commit")
            if not self.ended:
                self.run("await_worker")
        finally:
            note(re.sub(r"\.{100,}", lambda dots: f"<{len(dots[0])} dots>", "\n".join(self.script)))
            self.checker.close()
