"""The output of `generate`, sorted into each sample's candidates."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..generation.dull_filter import Candidate
from ..tokenization_pgchat import PGChatTokenizer
from .encoding import Encoding, Tokens


class Hypothesis(NamedTuple):
    """`modes` and `positions` have one entry for each of the candidate's words."""

    candidate: Candidate
    tokens: Tokens  # with the end mark, if it was reached
    score: float  # the search's
    modes: list[int]
    positions: list[int]


def hypotheses(
    outputs: Any, samples: Sequence[Encoding], tokenizer: PGChatTokenizer
) -> list[list[Hypothesis]]:
    """Algorithm 1's R for each sample, best first.

    Replies that the length limit cut short stand in only when none reached its end mark.
    """
    if getattr(outputs, "modes", None) is None:
        raise ValueError("decode_replies needs the whole output of generate(return_dict_in_generate=True)")
    size, end, padding = tokenizer.generated_size, tokenizer.eos_token_id, tokenizer.pad_token_id
    sequences, owners = outputs.sequences[:, 1:].tolist(), outputs.sample_indices.tolist()
    log_probs, scores = outputs.token_log_probs.sum(1).tolist(), outputs.sequences_scores.tolist()
    modes, positions = outputs.modes.tolist(), outputs.positions.tolist()
    complete: list[list[Hypothesis]] = [[] for _ in samples]
    cut_short: list[list[Hypothesis]] = [[] for _ in samples]
    for row in outputs.sequences_scores.argsort(descending=True, stable=True).tolist():
        copy_words = samples[owners[row]].copy_words
        tokens = tuple(token for token in sequences[row] if token != padding)
        words = [
            tokenizer.words[token] if token < size else copy_words[token - size]
            for token in tokens
            if token != end
        ]
        origins = modes[row][: len(words)], positions[row][: len(words)]
        hypothesis = Hypothesis(Candidate(words, log_probs[row]), tokens, scores[row], *origins)
        (complete if end in tokens else cut_short)[owners[row]].append(hypothesis)
    return [ended or rest for ended, rest in zip(complete, cut_short, strict=True)]
