"""What `confidence` buys: right against declined at each threshold, and whether it is calibrated."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from .answers import MEAN, Figures, Verdict, score_answers

THRESHOLDS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def at_threshold(verdicts: Sequence[Verdict], threshold: float) -> list[Verdict]:
    """As if `min_confidence` had been `threshold`."""
    return [
        one._replace(answered=False, is_right=False, complete=None)
        if one.confidence is not None and one.confidence < threshold
        else one
        for one in verdicts
    ]


def trade(verdicts: Sequence[Verdict]) -> list[Figures]:
    """The mean over sources at each threshold.

    A reply that declined has lost its quote, so thresholds that would have let it answer are left out.
    """
    lost = max((one.confidence for one in verdicts if one.confidence and not one.answered), default=-1)
    return [
        {"min_confidence": threshold} | score_answers(at_threshold(verdicts, threshold))[MEAN]
        for threshold in THRESHOLDS
        if threshold > lost
    ]


def calibration(verdicts: Sequence[Verdict], bins: int = 5) -> list[Figures]:
    """For each band of confidence that has replies: their mean confidence, and the share that are right."""
    bands = defaultdict(list)
    for one in verdicts:
        if one.answered and one.confidence is not None:
            bands[min(int(one.confidence * bins), bins - 1)].append((one.confidence, one.is_right))
    return [
        {
            "from": band / bins,
            "to": (band + 1) / bins,
            "confidence": fmean(confidence for confidence, _ in pairs),
            "right": fmean(is_right for _, is_right in pairs),
            "replies": len(pairs),
        }
        for band, pairs in sorted(bands.items())
    ]
