"""Reads the options, runs the chosen scenarios and prints the report."""

import argparse
import sys
import time
from pathlib import Path

import psycopg

from .report import Report
from .scenarios import LONG, SHORT
from .server import Failure, describe_server, drop_databases

SCENARIOS = SHORT | LONG


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options():
    listing = "\n".join(f"  {name:20}{scenario.__doc__}" for name, scenario in SCENARIOS.items())
    parser = argparse.ArgumentParser(
        prog="bench/run", allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Measure sbmsg and its peers, turn about, on one throwaway server with fsync on.",
        epilog=f"scenarios:\n{listing}\n\nPG_CONFIG chooses the server, and TMPDIR the disk that it writes to.")
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help=f"default: all but {' and '.join(LONG)}")
    parser.add_argument("--long", action="store_true", help="add those two, which take 45 minutes")
    parser.add_argument("--smoke", action="store_true", help="only a test: every scenario, at toy size with no fsync")
    parser.add_argument("--rounds", type=positive, default=9, metavar="N", help="turns for each contender (9)")
    parser.add_argument("--duration", type=positive, default=1, metavar="S", help="seconds in a turn (1)")
    parser.add_argument("--markdown", action="store_true", help="print the report as Markdown")
    parser.add_argument("--output", type=Path, metavar="DIR", help="for report.md and the chart (build/bench)")
    parser.add_argument("--parse-only", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()

    for name in options.names:
        if name not in SCENARIOS:
            parser.error(f'unknown scenario "{name}"; choose from {", ".join(SCENARIOS)}')
    names = (options.names or list(SHORT)) + (list(LONG) if options.long or options.smoke and not options.names else [])
    options.names = [name for name in dict.fromkeys(names)
                     if name != "held-snapshot" or "held-snapshot-long" not in names]
    if options.smoke:
        options.rounds = 1
        options.output /= "smoke"
    return options


def main():
    options = parse_options()
    if options.parse_only:
        print(*options.names)
        return 0

    options.output.mkdir(parents=True, exist_ok=True)
    turns = "Toy sizes: these figures mean nothing" if options.smoke else (
        f"Medians of {options.rounds} rounds of {options.duration} s unless said otherwise, "
        "with the least and the greatest in brackets")
    report = Report(f"{describe_server()}.\n{turns}.")
    failed = False
    for number, name in enumerate(options.names, 1):
        print(f"== {name} ({number} of {len(options.names)})", file=sys.stderr)
        start = time.monotonic()
        try:
            SCENARIOS[name](options, report)
            print(f"   every message accounted for, in {time.monotonic() - start:.0f} s", file=sys.stderr)
        except (Failure, psycopg.Error) as error:
            print(f"   FAILED: {error}", file=sys.stderr)
            report.note(f"{name} FAILED: {error}")
            failed = True
        drop_databases()
        (options.output / "report.md").write_text(report.render(markdown=True))

    print(f"== Saved in {options.output}\n", file=sys.stderr)
    print(report.render(options.markdown), end="")
    return int(failed)


sys.exit(main())
