"""Finding a peer's fastest variant by timing, and remembering it on disk."""

import json
import math

from formulas.expression import CHEAP

from .peer import PROCESSOR, THREADS, Grids, Peer, Runner, Variant, digest
from .plan import Plan

TRIAL_SECONDS = 0.004


class Search:
    """A shared machine only ever slows a trial, so a variant is as fast as its best one."""

    def __init__(self, peer: Peer, grids: Grids) -> None:
        self.peer, self.grids = peer, grids
        self.runners: dict[str, tuple[Runner, int]] = {}
        # The seconds of a step.
        self.best: dict[str, float] = {}

    def trial(self, variant: Variant) -> None:
        key = json.dumps(variant)
        if key not in self.runners:
            runner = self.peer.load(variant)
            if not (self.runners and self.peer.SHARES_ARRAYS):
                runner.start(self.grids)
            self.best[key] = runner.seconds(1) / runner.steps
            self.runners[key] = runner, math.ceil(TRIAL_SECONDS / (self.best[key] * runner.steps))
            if self.runners[key][1] == 1:
                return
        runner, calls = self.runners[key]
        self.best[key] = min(self.best[key], runner.seconds(calls) / (calls * runner.steps))

    def fastest(self, variants: list[Variant], count: int, trials: int = 1) -> list[Variant]:
        distinct = list({json.dumps(it): it for it in variants}.values())
        if len(distinct) <= count:
            return distinct
        for variant in distinct * trials:
            self.trial(variant)
        return sorted(distinct, key=lambda it: self.best[json.dumps(it)])[:count]

    def run(self, variants: list[Variant]) -> Variant:
        leaders = self.fastest(self.fastest(variants, 8), 3, trials=2)
        wider = [it for leader in leaders for it in [leader, *self.peer.neighbours(leader)]]
        return self.fastest(self.fastest(self.fastest(wider, 8), 3), 1, trials=3)[0]


def chosen(peer: Peer, grids: Grids) -> Variant:
    variants = peer.variants()
    key = digest(Plan(peer.case, CHEAP).digest(), variants, PROCESSOR, THREADS)
    record = peer.directory / f"{peer.case.name}-{peer.size[0]}x{peer.size[1]}-{key}.json"
    if not record.exists():
        record.write_text(json.dumps(Search(peer, grids).run(variants)))
    return dict(json.loads(record.read_text()))
