"""Whether other sessions, present or past, slow a session's consumer."""

from ..report import Target
from ..rounds import progress, race, sized
from ..server import expect, script
from ..workload import Cycles
from .backlog import fill


def sessions(options, report):
    """beside a locked session of 500,000, and after 1,000,000 sessions"""
    empty, crowded, used = (Cycles(options, "sessions", 1) for _ in range(3))
    messages, past = sized(options, 500_000), sized(options, 1_000_000)

    fill(crowded, messages, ", session_id => 'busy'")
    token = crowded.database.value("SELECT session_token FROM sb.accept_session('bench', 'busy', "
                                   "lock_duration => '1 day')")

    progress(f"passing {past:,} sessions through")
    used.database.execute(script("sessions/come-and-go.sql", sessions=past))
    expect("sessions left behind", used.database.value("SELECT count(*) FROM sb.sessions"), 0)

    rates = race(options, {"empty": empty, "crowded": crowded, "used": used})
    crowded.database.execute("SELECT sb.close_session(%s)", (token,))  # fails unless it was held throughout

    for name, work in (("crowded", f"Beside a locked session of {messages:,}"), ("used", f"After {past:,} sessions")):
        report.compare("Sessions served a second", work, rates[name], "an empty queue", rates["empty"], Target(0.9))
