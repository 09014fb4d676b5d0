"""The last lines of Algorithm 1: pass over dull replies, as a trigram model of dull replies sees them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import kenlm

RULES = ("threshold", "rerank")


@dataclass(frozen=True)
class Candidate:
    words: list[str]
    log_prob: float


class DullFilter:
    """Chooses among candidates by one of two rules.

    `threshold` is the paper's: the first candidate whose log10 score is under `threshold`. Any long
    reply passes it. `rerank` is free of length: it takes the highest per-token log-probability less
    `weight` times the per-token log-probability of being dull.
    """

    def __init__(self, arpa_file: Path, rule: str, threshold: float, weight: float) -> None:
        self.rule, self.threshold, self.weight = _known(rule), threshold, weight
        # Kept, so that the filter can be saved after its file has gone.
        self.arpa = arpa_file.read_bytes()
        quiet = kenlm.Config()
        quiet.show_progress = False
        quiet.arpa_complain = kenlm.ARPALoadComplain.NONE
        self._model = kenlm.Model(str(arpa_file), quiet)

    def settings(self) -> dict[str, str | float]:
        return {"rule": self.rule, "threshold": self.threshold, "weight": self.weight}

    def score(self, words: Sequence[str]) -> float:
        """log10 probability with both sentence marks; higher is duller."""
        return self._model.score(" ".join(words))

    def choose(self, candidates: Sequence[Candidate], rule: str | None = None) -> int:
        """Index into `candidates`, which come best first. If none passes the threshold, the least dull."""
        dullness = [self.score(candidate.words) for candidate in candidates]
        if _known(rule or self.rule) == "threshold":
            passing = (number for number, score in enumerate(dullness) if score < self.threshold)
            return next(passing, dullness.index(min(dullness)))
        merits = [
            (candidate.log_prob - self.weight * math.log(10) * score) / (len(candidate.words) + 1)
            for candidate, score in zip(candidates, dullness, strict=True)
        ]
        return merits.index(max(merits))


def _known(rule: str) -> str:
    if rule not in RULES:
        raise ValueError(f"the dull-reply filter has no rule {rule!r}; its rules are {' and '.join(RULES)}")
    return rule
