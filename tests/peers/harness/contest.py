"""Halogrid and the peers at one case and size: each is checked, and then all take turns."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from cpu_peers.peer import Unsupported

from .halogrid import Run
from .results import OURS, Row, size_name
from .roster import Process

PEER_SECONDS = 0.1
# Threads that spin for more work go to sleep within this.
SETTLING_SECONDS = 0.02


def take_turns(contestants: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """Every other round is in reverse, so that a drift of the machine's speed favours nobody."""
    rates: dict[str, list[float]] = {name: [] for name in contestants}
    for index in range(rounds):
        for name in list(contestants)[:: -1 if index % 2 else 1]:
            time.sleep(SETTLING_SECONDS)
            rates[name].append(contestants[name]())
    return rates


@contextmanager
def recording(row: Row, peer: Process) -> Iterator[None]:
    """One peer's trouble does not stop the others."""
    try:
        yield
    except Unsupported as reason:
        row.skipped[peer.name] = str(reason)
    except Exception as error:
        row.failed[peer.name] = f"{type(error).__name__}: {str(error).strip()[-400:]}"


def compile_peers(row: Row, ours: Run, peers: list[Process]) -> None:
    for peer in peers:
        with recording(row, peer):
            peer.open(ours.case, ours.size)
            peer.call("compile")


def checked(row: Row, ours: Run, peers: list[Process]) -> dict[str, Callable[[], float]]:
    """A round for each peer whose fastest variant computes what Halogrid does."""
    rounds: dict[str, Callable[[], float]] = {}
    for peer in peers:
        first_values = ours.grids(0)
        with recording(row, peer):
            peer.open(ours.case, ours.size)
            row.details[peer.name], steps = peer.call("choose", first_values)
            peer.call("check", ours.grids(steps))
            rounds[peer.name] = partial(peer.call, "rate", PEER_SECONDS)
    return rounds


def contest(group: str, ours: Run, peers: list[Process], rounds: int, until: str) -> Row:
    row = Row(group, ours.case.name, size_name(ours.size))
    if until == "compiled":
        compile_peers(row, ours, peers)
    else:
        theirs = checked(row, ours, peers)
        if until == "timed":
            row.rates = take_turns({OURS: ours.round, **theirs}, rounds)
    for peer in peers:
        peer.close()
    return row
