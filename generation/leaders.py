"""What `diversity` adds to Algorithm 1: each cluster forms around a leader that repeats little of the others.

A sequence pays `diversity` nats for each bigram that it repeats. That decides only which sequences are kept:
their scores stay the model's.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from .bigrams import NO_TOKEN, Bigrams
from .candidates import Candidates
from .features import take_rows
from .kmeans import NO_SEED, Points, kmeans

# No likelihood outweighs this, and a larger number would round the scores away.
_MAX_DIVERSITY = 1e3


class Leaders(NamedTuple):
    indices: Tensor  # [batch, count], in the order chosen
    is_real: Tensor  # [batch, count]; False once the sequences have run out
    bigrams: Tensor  # [all bigrams, count]: which each leader has


class Written(NamedTuple):
    """Sequences that have ended. A log-probability of -inf marks an empty slot."""

    log_probs: Tensor  # [batch, n]
    tokens: Tensor  # [batch, n, length], without the prompt and padded with NO_TOKEN

    def joined(self, other: "Written") -> "Written":
        """`other` is the later, and so no shorter."""
        tokens = pad(self.tokens, (0, other.tokens.shape[2] - self.tokens.shape[2]), value=NO_TOKEN)
        return Written(torch.cat([self.log_probs, other.log_probs], 1), torch.cat([tokens, other.tokens], 1))

    def lengths(self) -> Tensor:
        return (self.tokens != NO_TOKEN).sum(2)


class Ranking(NamedTuple):
    order: Tensor  # [batch, candidates]: the leaders, then the others by their scores less what they pay
    scores: Tensor  # in that order, for the pruning rule
    clusters: Tensor  # in that order
    is_settled: Tensor  # [batch, 1]: whether every leader has ended


class Diversifier:
    """One search's choices with `diversity` above 0."""

    def __init__(self, diversity: float, num_clusters: int, length_penalty: float) -> None:
        self.price = min(diversity, _MAX_DIVERSITY)
        self.num_clusters, self.length_penalty = num_clusters, length_penalty
        # The finished sequences that would lead if the search stopped now. Candidates compete with these.
        self._finished: Written | None = None

    def choose(self, written: Written, count: int) -> Leaders:
        """The best sequence, then again and again the best after paying for its repeats."""
        bigrams = Bigrams.of(written.tokens)
        return self._lead(bigrams, bigrams.own_repeats(), written.log_probs, written.lengths(), count)

    def add_finished(self, written: Written) -> None:
        if self._finished is not None:
            written = self._finished.joined(written)
        indices, is_real, _ = self.choose(written, self.num_clusters)
        log_probs = written.log_probs.gather(1, indices).where(is_real, -torch.inf)
        self._finished = Written(log_probs, take_rows(written.tokens, indices))

    def rank(self, stems: Tensor, candidates: Candidates, ended: Tensor, points: Points) -> Ranking:
        """Clusters the `candidates`, which extend `stems` [batch, beams, length], around their leaders."""
        size = candidates.scores.shape[1]
        log_probs, parents, tokens = candidates
        lengths = torch.full_like(tokens, stems.shape[2] + 1)
        if (finished := self._finished) is not None:
            slots = torch.arange(finished.tokens.shape[1], device=tokens.device).expand(len(tokens), -1)
            log_probs = torch.cat([log_probs, finished.log_probs], 1)
            lengths = torch.cat([lengths, finished.lengths()], 1)
            parents = torch.cat([parents, stems.shape[1] + slots], 1)
            tokens, ended = (
                pad(part, (0, slots.shape[1]), value=fill)
                for part, fill in ((tokens, NO_TOKEN), (ended, True))
            )
            missing = stems.shape[2] - finished.tokens.shape[2]
            stems = torch.cat([stems, pad(finished.tokens, (0, missing), value=NO_TOKEN)], 1)
        bigrams = Bigrams(stems, parents, tokens)
        own_repeats = bigrams.own_repeats()
        # A candidate has yet to pay for its ending. With the whole length penalty it would keep displacing
        # finished leaders, and the outputs would run long, so half of it applies here.
        leaders = self._lead(bigrams, own_repeats, log_probs, lengths.sqrt(), self.num_clusters)

        seeds = leaders.indices.where(leaders.is_real & (leaders.indices < size), NO_SEED)
        clusters, is_leader = cluster_around(seeds, points, candidates.scores > -torch.inf)
        # A candidate could take its own leader's place, so it pays only for what the other leaders have.
        of_others = leaders.bigrams.sum(1, keepdim=True) > leaders.bigrams
        repeats = bigrams.count(of_others).gather(2, clusters[..., None])[..., 0] + own_repeats[:, :size]
        scores = (candidates.scores - self.price * repeats).where(~is_leader, candidates.scores[:, :1])
        order = scores.where(~is_leader, torch.inf).argsort(dim=1, descending=True, stable=True)
        is_settled = (ended.gather(1, leaders.indices) | ~leaders.is_real).all(1, keepdim=True)
        return Ranking(order, scores.gather(1, order), clusters.gather(1, order), is_settled)

    def _lead(
        self, bigrams: Bigrams, own_repeats: Tensor, log_probs: Tensor, lengths: Tensor, count: int
    ) -> Leaders:
        divisors = lengths.clamp(min=1).to(log_probs.dtype) ** self.length_penalty
        used = torch.zeros(bigrams.size, dtype=torch.bool, device=log_probs.device)
        repeats = torch.zeros_like(own_repeats)  # The first leader is the best as it stands.
        chosen = []
        for _ in range(min(count, log_probs.shape[1])):
            best, index = ((log_probs - self.price * repeats) / divisors).max(1, keepdim=True)
            is_real = best > -torch.inf
            held = bigrams.held_by(index, is_real)
            chosen.append((index, is_real, held[:, None]))
            log_probs, used = log_probs.scatter(1, index, -torch.inf), used | held
            repeats = own_repeats + bigrams.count(used[:, None])[..., 0]
        return Leaders(*(torch.cat(parts, 1) for parts in zip(*chosen, strict=True)))


def cluster_around(seeds: Tensor, points: Points, present: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's cluster by K-means, with each seed held in its own, and whether it is a seed."""
    is_seed, own_cluster = (
        torch.arange(present.shape[1], device=seeds.device)[:, None] == seeds[:, None]
    ).max(2)
    return own_cluster.where(is_seed, kmeans(points, present, seeds.shape[1], seeds)), is_seed
