"""Does each step to both the extension and the model, and compares them."""

from datetime import datetime, timedelta, timezone
from typing import Optional

import psycopg

from broker import background, history, transactions
from broker.rights import GUEST
from broker.state import Refused, World
from database import NAME
from outcomes import Error, Mismatch, TooComplex, explain, readable

# Every step takes a tick, and all durations are whole seconds, so nothing
# happens at the very instant of a deadline.
TICK = timedelta(microseconds=100)
SECOND = timedelta(seconds=1)

# The worker may put a move off for a second, and one move can lead to another.
WORKER_PATIENCE = 12

# Loops of topics multiply messages, and with them the orders to try.
MAX_MESSAGES = 80

DEFINITION_VIEWS = ("entities", "rules", "grants")

KEY_COLUMNS = ("lock_token", "session_token", "sequence_number", "destination")

CLEAR = """
SELECT sb.drop_entity(entity) FROM sb.entities WHERE kind <> 'subscription';
SELECT sb.revoke(rights, role) FROM sb.grants;
"""


class Checker:
    clock = datetime(2100, 1, 1, tzinfo=timezone.utc)

    def __init__(self, connections, tally, log):
        *self.connections, self.worker = connections
        self.connection = connections[0]
        self.tally = tally
        self.log = log
        self.kept = []
        Checker.clock = Checker.clock.replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=1)
        self.world = World(Checker.clock, self.connection.link.info.user)
        self.pass_time(TICK)
        self.connection.execute(CLEAR)
        self.earlier_repairs = self.connection.value("SELECT sb.audit()")

    @property
    def in_transaction(self):
        return bool(self.world.savepoints)

    def pass_time(self, duration):
        """Never stop where jitter decides whether a message is back."""
        world = self.world
        before = world.now
        world.now += duration
        tables = [world.messages] + [savepoint.tables["messages"] for savepoint in world.savepoints]
        pauses = [m.pause for table in tables for m in table.values() if m.pause]
        while any(pause.earliest <= world.now <= pause.latest for pause in pauses):
            world.now += SECOND
        if world.now > before + TICK:
            self.log(f"SELECT set_clock('{world.now}');")
        Checker.clock = world.now
        self.connection.set_clock(world.now)

    def execute(self, statement):
        self.log(f"{statement};")
        self.connection.execute(statement)

    def compare(self, name, step, answer=None, views=()):
        if any(entity.requires_session for entity in self.world.entities.values()):
            views = (*views, "sessions")
        observed = {view: self.connection.view(view) for view in ("messages", "kept", *views)}

        # Kept rows never change, so sb.history need not be read while none come or go and little time passes.
        if observed["kept"] and (observed["kept"] != self.kept or name in ("time passing", "alter_entity")):
            observed["history"] = self.connection.view("history")
        self.kept = observed["kept"]
        if max(len(observed["messages"]), len(self.kept)) > MAX_MESSAGES:
            raise TooComplex
        self.world.pid = self.connection.pid
        positions = self.connection.view("positions") if self.world.log else []
        self.world = explain(self.world, step, answer, observed, positions)
        self.tally.add(name, answer, self.world.events)

    def command(self, name, statement, step=lambda world: None, views=()):
        self.pass_time(TICK)
        self.execute(statement)
        self.compare(name, step, views=views)

    def call(self, call):
        self.pass_time(TICK)
        depth = len(self.world.savepoints)
        guarded = call.guarded and depth > 0
        if guarded:
            self.execute("SAVEPOINT s")
        if call.as_guest:
            self.execute(f"SET ROLE {GUEST}")
        text = call.text(self.world.known)
        try:
            answer = call.on_engine(self.connection, text)
        except psycopg.DatabaseError as error:
            if error.sqlstate is None:
                raise
            answer = Error(error.sqlstate)
            self.log(f"SELECT {text};  -- {answer}: {error.diag.message_primary}")
            if depth > 0:
                self.execute("ROLLBACK TO s" if guarded or depth > 1 else "ROLLBACK")
        else:
            shown = [next(filter(None, map(row.get, KEY_COLUMNS)), None) if isinstance(row, dict) else row
                     for row in answer] if isinstance(answer, list) else answer
            self.log(f"SELECT {text};" + ("" if answer is None else f"  -- {shown}"))
        if call.as_guest:
            self.execute("RESET ROLE")
        if guarded:
            self.execute("RELEASE s")

        def step(world):
            world.as_guest = call.as_guest
            if guarded or depth == 0:
                transactions.savepoint(world)
            try:
                expected = call.on_model(world)
            except Refused as refusal:
                expected = refusal
                (transactions.rollback_to_savepoint if guarded or depth > 1 else transactions.rollback)(world)
            if guarded:
                transactions.release_savepoint(world)
            if depth == 0:
                transactions.commit(world)
            return expected

        defines = call.name.startswith(("create", "alter", "drop", "grant", "revoke"))
        self.compare(call.name, step, answer, DEFINITION_VIEWS if defines else ())

    def advance(self, duration):
        self.pass_time(duration)
        self.compare("time passing", lambda world: None)

    def switch_connection(self):
        self.connection = next(c for c in self.connections if c is not self.connection)
        self.log("-- on the other connection")
        self.advance(TICK)

    def read_stats(self):
        self.log("SELECT * FROM sb.stats;")
        self.compare("stats", lambda world: None, views=["stats"])

    def look_from_outside(self):
        """Nothing that the open transaction has sent, moved or settled shows to others."""
        committed = self.world.savepoints[0].tables["messages"].values()
        expected = sorted((m.path, self.world.known[m.number]) for m in committed)
        seen = sorted((row["entity"], row["sequence_number"]) for row in self.worker.view("messages"))
        if seen != expected:
            raise Mismatch(f"another connection should see {expected}\nbut sees {seen}")
        self.tally.add("look from outside", None, [])

    def begin(self, isolation):
        self.command("BEGIN", f"BEGIN ISOLATION LEVEL {isolation}", transactions.savepoint)

    def commit(self):
        self.command("COMMIT", "COMMIT", transactions.commit)

    def rollback(self):
        self.command("ROLLBACK", "ROLLBACK", transactions.rollback, DEFINITION_VIEWS)

    def commit_prepared(self):
        self.execute(f"PREPARE TRANSACTION '{NAME}'")
        self.command("COMMIT PREPARED", f"COMMIT PREPARED '{NAME}'", transactions.commit)

    def rollback_prepared(self):
        self.execute(f"PREPARE TRANSACTION '{NAME}'")
        self.execute(f"ROLLBACK PREPARED '{NAME}'")
        self.compare("ROLLBACK PREPARED", transactions.rollback_prepared, views=DEFINITION_VIEWS)

    def savepoint(self):
        self.command("SAVEPOINT", "SAVEPOINT s", transactions.savepoint)

    def release_savepoint(self):
        self.command("RELEASE", "RELEASE s", transactions.release_savepoint)

    def rollback_to_savepoint(self):
        self.command("ROLLBACK TO", "ROLLBACK TO s", transactions.rollback_to_savepoint, DEFINITION_VIEWS)

    def vacuum(self):
        self.command("VACUUM", "VACUUM sb.stored_message")

    def reset_hints(self):
        self.command("reset_hints", "SELECT sb.reset_hints()")

    def worker_round(self):
        self.pass_time(TICK)
        self.log("CALL worker_round();")
        self.worker.set_clock(self.world.now)
        self.worker.execute("CALL worker_round()")
        self.compare("worker round", background.work)

    def owed_by_worker(self) -> Optional[str]:
        world = self.world
        owed = [(chore.do.__name__, chore.message) for chore in background.owed(world)]
        owed += [("trim", kept.message) for kept in history.untrimmed(world)]
        if owed:
            return f"{owed[0][0]} {readable(world.row(owed[0][1]), world.known)}"

        held = [*world.messages.values(), *(kept.message for kept in (*world.finished.values(), *world.log.values()))]
        shared = {row["body"] for row in self.worker.view("shared_body")}
        self.tally.events["shared content in use"] += len(shared)
        return next((f"free the shared content of {body}" for body in shared - {m.body for m in held}), None)

    def await_worker(self):
        """The worker must get round to all that it owes, and the hints must be whole."""
        for _ in range(WORKER_PATIENCE):
            self.worker_round()
            owed = self.owed_by_worker()
            if not owed:
                break
            self.pass_time(SECOND)
        else:
            raise Mismatch(f"the worker did not {owed}")
        if self.connection.value("SELECT sb.audit()") != self.earlier_repairs:
            raise Mismatch("sb.audit() had to repair the hints")

    def close(self):
        self.connection.link.rollback()
        self.connection.execute("RESET ROLE")
