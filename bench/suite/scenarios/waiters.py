"""Whether idle consumers slow a send."""

from ..report import Target
from ..rounds import sized, take_turns
from ..server import Database, script, settle, wait_until
from ..workload import Sends


def waiters(options, report):
    """sends while 100 consumers wait on other queues"""
    count = sized(options, 100)
    database = Database("queue/sbmsg/setup.sql")
    database.execute("SELECT sb.create_queue('idle' || n) FROM generate_series(1, %s::int) n", (count,))
    sends = Sends(options, database, script("queue/sbmsg/send.sql", batch=1, body_size=256))

    def wait_for_waiters(wanted):
        wait_until(f"{wanted} consumers wait", lambda: database.value("SELECT sum(waiters) FROM sb.stats") == wanted)

    def round_with_waiters():
        connections = [database.connect() for _ in range(count)]
        pids = [connection.info.backend_pid for connection in connections]
        for number, connection in enumerate(connections, 1):
            connection.pgconn.send_query(f"CALL sb.wait('{{idle{number}}}', '1 hour')".encode())
        wait_for_waiters(count)
        rate = sends.round()
        wait_for_waiters(count)

        database.execute("SELECT pg_terminate_backend(pid) FROM unnest(%s::int[]) pid", (pids,))
        for connection in connections:
            connection.close()
        wait_until("the waiters have gone", lambda: not database.value(
            "SELECT count(*) FROM pg_stat_activity WHERE pid = ANY (%s::int[])", (pids,)))
        return rate

    settle()
    # Twice the rounds, since the difference to be seen is small.
    rates = take_turns(2 * options.rounds, {"waiters": round_with_waiters, "none": sends.round})
    sends.check_all_in("bench")
    report.compare("Sends a second", f"{count} idle waiters (twice the rounds)", rates["waiters"],
                   "none", rates["none"], Target(0.95))
