"""Taking turns, so that a drift in the machine's speed falls on every contender alike."""

import sys

from .report import number
from .server import settle


def progress(text):
    print(f"   {text}", file=sys.stderr)


def sized(options, size):
    """The size of a fixture, which is a thousandth in a smoke run."""
    return max(size // 1000, 10) if options.smoke else size


def take_turns(rounds, measures, show=number):
    """Calls each of the named functions once a round, and returns a list of results for each name."""
    names = list(measures)
    results = {name: [] for name in names}
    for done in range(rounds):
        first = done % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(measures[name]())
        progress(f"round {done + 1} of {rounds}: " + "; ".join(f"{name} {show(results[name][-1])}" for name in names))
    return results


def race(options, contenders):
    """Returns the rates of the named Cycles, once each has accounted for its messages."""
    settle()
    rates = take_turns(options.rounds, {name: contender.round for name, contender in contenders.items()})
    for contender in contenders.values():
        contender.check()
    return rates
