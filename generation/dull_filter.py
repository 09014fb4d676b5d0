"""The last lines of Algorithm 1: skip the candidates that a trigram model of dull replies finds likely."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

RULES = ("threshold", "rerank")


@dataclass(frozen=True)
class Candidate:
    words: list[str]
    log_prob: float


class DullFilter:
    """Chooses among candidates by one of two rules.

    - `threshold`, the paper's rule, takes the first candidate whose log10 trigram score is under
      `threshold`. Scores fall with length, so any long reply passes.
    - `rerank` takes the candidate with the highest (log P_model - weight * log P_trigram) per token,
      which does not favour long replies.
    """

    def __init__(self, arpa_file: Path, rule: str, threshold: float, weight: float) -> None:
        self.rule, self.threshold, self.weight = _checked_rule(rule), threshold, weight
        # Kept, so that the filter can be saved after its file has gone.
        self.arpa = arpa_file.read_bytes()
        kenlm = import_kenlm()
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
        """The chosen candidate's index. They come best first; if none passes, the least dull wins."""
        dullness = [self.score(candidate.words) for candidate in candidates]
        if _checked_rule(rule or self.rule) == "threshold":
            passing = (index for index, score in enumerate(dullness) if score < self.threshold)
            return next(passing, dullness.index(min(dullness)))
        scores = [
            (candidate.log_prob - self.weight * math.log(10) * score) / (len(candidate.words) + 1)
            for candidate, score in zip(candidates, dullness, strict=True)
        ]
        return scores.index(max(scores))


def import_kenlm() -> ModuleType:
    """KenLM is an optional extra, so it is imported only when a filter is used."""
    # transformers requires every library that remote code imports, except inside a `try`.
    try:
        import kenlm
    except ImportError as error:
        raise ValueError(
            'the dull-reply filter needs KenLM; in the source folder, run: pip install ".[filter]" '
            "(without pgchat, install the model's requirements.txt)"
        ) from error
    return kenlm


def _checked_rule(rule: str) -> str:
    if rule not in RULES:
        raise ValueError(f"the dull-reply filter has no rule {rule!r}; its rules are {' and '.join(RULES)}")
    return rule
