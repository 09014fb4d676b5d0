"""Algorithm 1: beam search with K-means, batched over samples and beams."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from .bigrams import NO_TOKEN
from .candidates import Candidates, extend
from .features import Features, extended, take_rows, used_lengths
from .kmeans import NO_SEED, Points, kmeans
from .leaders import Diversifier, Written, cluster_around
from .pruning import PruningRule, prune_by_quota, take_in_turn

# (sequences [batch * beams, length], the previous step's row that each continues or None at first,
# how many of each sample's first beams need scores) -> scores of the next token, [batch * beams, width]
StepFunction = Callable[[Tensor, Tensor | None, list[int]], Tensor]
# sequences [n, length] -> whether each must stop, [n]
StopFunction = Callable[[Tensor], Tensor]

# On a GPU, asking whether every sample is done stalls the queue, so it is asked only this often.
_STEPS_BETWEEN_GPU_CHECKS = 8


@dataclass(frozen=True)
class SearchSettings:
    num_beams: int
    num_clusters: int
    candidate_pool: str
    max_new_tokens: int
    end_token_ids: Sequence[int]
    pad_token_id: int
    length_penalty: float = 0.0
    num_return_sequences: int = 1
    early_stopping: bool | str = True
    # Candidates this many nats behind the best, finished or not, are dropped; 0 drops none.
    beam_margin: float = 0.0
    # Start K-means from the best extension of each of the last step's clusters, not from the best overall.
    warm_start: bool = False
    # The nats that a candidate pays for each bigram that it repeats; see leaders.py. 0 is Algorithm 1.
    diversity: float = 0.0


class Hypotheses(NamedTuple):
    """A score of -inf marks an empty slot."""

    scores: Tensor  # [batch, n]
    sequences: Tensor  # [batch, n, prompt + steps]
    beams: Tensor  # [batch, n, steps]: the beam that each token extended, and -1 for padding

    def extended(self, candidates: Candidates) -> "Hypotheses":
        beams = extended(self.beams, candidates._replace(tokens=candidates.parents))
        return Hypotheses(candidates.scores, extended(self.sequences, candidates), beams)

    def select(self, indices: Tensor) -> "Hypotheses":
        return Hypotheses(
            self.scores.gather(1, indices), take_rows(self.sequences, indices), take_rows(self.beams, indices)
        )

    def written(self) -> Tensor:
        """The tokens after the prompt, padded with NO_TOKEN."""
        prompt_length = self.sequences.shape[2] - self.beams.shape[2]
        return self.sequences[..., prompt_length:].where(self.beams >= 0, NO_TOKEN)


class Replies(NamedTuple):
    """The hypotheses that are returned."""

    scores: Tensor
    sequences: Tensor
    beams: Tensor
    clusters: Tensor  # [batch, n], and -1 for an empty slot


def search(
    step: StepFunction,
    prompts: Tensor,
    features: Features,
    settings: SearchSettings,
    prune: PruningRule = prune_by_quota,
    must_stop: StopFunction | None = None,
) -> Replies:
    """Continue `prompts` [batch, length], and return each one's `num_return_sequences` best."""
    (batch, prompt_length), beams, device = prompts.shape, settings.num_beams, prompts.device
    end_tokens = torch.tensor(settings.end_token_ids, dtype=torch.long, device=device)
    first_rows = torch.arange(batch, device=device)[:, None] * beams
    # "Candidates C initialized with start symbol": one hypothesis, and the other slots empty.
    scores = torch.full((batch, beams), -torch.inf, device=device)
    scores[:, 0] = 0
    live = Hypotheses(scores, prompts[:, None].expand(-1, beams, -1), prompts.new_empty(batch, beams, 0))
    finished: list[Hypotheses] = []  # R
    best_finished = torch.full_like(scores, -torch.inf)  # the scores of R's best, best first
    likeliest_finished = scores.new_full((batch, 1), -torch.inf)  # without the length penalty
    rows, counts = None, [1] * batch
    live_clusters = torch.zeros_like(scores, dtype=torch.long)
    pool = settings.candidate_pool
    if settings.num_clusters == 1 and prune is prune_by_quota:
        pool = "global"  # the same survivors from fewer candidates
    pool_size = max(2, 1 + len(end_tokens)) * beams
    diversifier = None
    if settings.diversity and settings.num_clusters > 1:
        diversifier = Diversifier(settings.diversity, settings.num_clusters, settings.length_penalty)

    def finish(replies: Hypotheses) -> None:
        nonlocal best_finished, likeliest_finished
        likeliest_finished = likeliest_finished.maximum(replies.scores.amax(1, keepdim=True))
        penalty = max(1, replies.beams.shape[2]) ** settings.length_penalty
        finished.append(replies._replace(scores=replies.scores / penalty))
        best_finished = torch.cat([best_finished, finished[-1].scores], 1).topk(beams).values
        if diversifier:
            diversifier.add_finished(Written(replies.scores, replies.written()))

    for length in range(1, settings.max_new_tokens + 1):
        token_scores = step(live.sequences.flatten(0, 1), rows, counts).unflatten(0, (batch, beams))
        candidates = extend(token_scores[:, : max(counts)], live.scores[:, : max(counts)], pool_size, pool)

        stuck = (candidates.scores[:, :1] == -torch.inf) & (best_finished[:, :1] == -torch.inf)
        if _maybe_any(stuck):
            # Every next token is banned and nothing has ended, so the replies are what there is so far.
            finish(live._replace(scores=live.scores.masked_fill(~stuck, -torch.inf)))

        if settings.beam_margin:
            threshold = likeliest_finished.maximum(candidates.scores[:, :1]) - settings.beam_margin
            candidates = _without(candidates, candidates.scores < threshold)

        ended = (candidates.tokens[..., None] == end_tokens).any(-1) | (length == settings.max_new_tokens)
        if must_stop is not None:
            ended |= must_stop(extended(live.sequences, candidates).flatten(0, 1)).view_as(ended)

        # "Perform K-means over extended candidates"
        written = live.sequences[..., prompt_length:]
        clusters, ranking, is_settled = torch.zeros_like(candidates.tokens), candidates.scores, None
        # With a margin, all the candidates often fit in the beam, and clustering can be skipped.
        crowded = (
            settings.warm_start
            or diversifier is not None
            or prune is not prune_by_quota
            or _maybe_any(candidates.scores[:, beams : beams + 1] > -torch.inf)
        )
        keep = prune if crowded else _keep_all
        if diversifier:
            points = features.of_candidates(written, candidates)
            order, ranking, clusters, is_settled = diversifier.rank(written, candidates, ended, points)
            candidates, ended = candidates.select(order), ended.gather(1, order)
        elif settings.num_clusters > 1 and crowded:
            points = features.of_candidates(written, candidates)
            seeds = (
                _warm_seeds(candidates, live_clusters, settings.num_clusters) if settings.warm_start else None
            )
            clusters = kmeans(points, candidates.scores > -torch.inf, settings.num_clusters, seeds)

        if _maybe_any(ended & (candidates.scores > -torch.inf)):
            # "Put candidates with end symbol in R", if their cluster keeps them.
            indices = keep(ranking, clusters, beams, settings.num_clusters)
            chosen = _without(candidates.select(indices), ~ended.gather(1, indices))
            finish(live.extended(_filled(chosen, beams)))
            candidates = _without(candidates, ended)
        if finished:
            is_done = _is_done(candidates.scores, best_finished, is_settled, length, settings)
            candidates = _without(candidates, is_done)

        # "Put incomplete candidates in C_new". Those that ended have freed their slots.
        ranking = (
            ranking.where(candidates.scores > -torch.inf, -torch.inf) if diversifier else candidates.scores
        )
        indices = keep(ranking, clusters, beams, settings.num_clusters)
        kept = _filled(candidates.select(indices), beams)
        if settings.warm_start:
            live_clusters[:, : indices.shape[1]] = clusters.gather(1, indices)
        counts = [beams] * batch
        if ended.is_cpu or length % _STEPS_BETWEEN_GPU_CHECKS == 0:
            counts = used_lengths(kept.scores > -torch.inf)
        if not any(counts):
            break
        features.advance(kept)
        live, rows = live.extended(kept), (first_rows + kept.parents).flatten()
    return _best_finished(finished, prompt_length, features, settings, diversifier)


def _maybe_any(condition: Tensor) -> bool:
    """Whether any element is True. On a GPU it is assumed so, since checking would stall the queue."""
    return not condition.is_cpu or bool(condition.any())


def _keep_all(scores: Tensor, clusters: Tensor, num_beams: int, num_clusters: int) -> Tensor:
    """Equals `prune_by_quota` when there is room for every candidate."""
    return scores[:, :num_beams].argsort(dim=1, descending=True, stable=True)


def _warm_seeds(candidates: Candidates, live_clusters: Tensor, num_clusters: int) -> Tensor:
    """The best candidate from each of the last step's clusters.

    The best overall often share a parent, so clusters seeded by them would differ only in the last word.
    """
    inherited = live_clusters.gather(1, candidates.parents)
    return take_in_turn(candidates.scores, inherited, num_clusters, num_clusters)


def _is_done(
    scores: Tensor, best_finished: Tensor, is_settled: Tensor | None, length: int, settings: SearchSettings
) -> Tensor:
    """Algorithm 1 stops at BS finished. transformers' other two rules wait until no beam can do better.

    With `diversity`, none can do better once every leader has ended, which `is_settled` says.
    """
    last_finished = best_finished[:, -1:]
    if settings.early_stopping is True:
        return last_finished > -torch.inf
    if is_settled is not None and settings.early_stopping is False:
        return is_settled & (best_finished[:, settings.num_return_sequences - 1, None] > -torch.inf)
    if settings.early_stopping == "never" and settings.length_penalty > 0:
        length = settings.max_new_tokens
    return scores.amax(1, keepdim=True) / length**settings.length_penalty <= last_finished


def _without(candidates: Candidates, unwanted: Tensor) -> Candidates:
    return candidates._replace(scores=candidates.scores.masked_fill(unwanted, -torch.inf))


def _filled(candidates: Candidates, beams: int) -> Candidates:
    """Logits processors expect `beams` rows for each sample, so pad with empty slots."""
    missing = beams - candidates.scores.shape[1]
    if missing < 0:
        raise ValueError(
            f"the pruning rule kept {candidates.scores.shape[1]} candidates, but num_beams is {beams}"
        )
    if not missing:
        return candidates
    fills = (-torch.inf, 0, 0)
    return Candidates(
        *(
            torch.nn.functional.pad(part, (0, missing), value=fill)
            for part, fill in zip(candidates, fills, strict=True)
        )
    )


def _best_finished(
    finished: list[Hypotheses],
    prompt_length: int,
    features: Features,
    settings: SearchSettings,
    diversifier: Diversifier | None,
) -> Replies:
    """Algorithm 1's "Sort R", and the choice of the replies to return."""
    if (
        not any((part.scores > -torch.inf).any() for part in reversed(finished))
        or not finished[-1].beams.shape[2]
    ):
        raise ValueError("the decoding settings allow no reply at all")
    steps = finished[-1].beams.shape[2]

    def padded(tensors: list[Tensor], length: int, fill: int) -> Tensor:
        return torch.cat(
            [torch.nn.functional.pad(part, (0, length - part.shape[2]), value=fill) for part in tensors], 1
        )

    replies = Hypotheses(
        torch.cat([part.scores for part in finished], 1),
        padded([part.sequences for part in finished], prompt_length + steps, settings.pad_token_id),
        padded([part.beams for part in finished], steps, -1),
    )
    if diversifier:
        (scores, sequences, beams), clusters = _least_alike(replies, features, settings, diversifier)
    else:
        (scores, sequences, beams), clusters = _clusters_in_turn(replies, features, settings)
    # An empty slot still holds the tokens of some candidate that was not kept.
    empty = scores == -torch.inf
    sequences[..., prompt_length:].masked_fill_(empty[..., None], settings.pad_token_id)
    return Replies(
        scores, sequences, beams.masked_fill(empty[..., None], -1), clusters.masked_fill(empty, -1)
    )


def _clusters_in_turn(
    replies: Hypotheses, features: Features, settings: SearchSettings
) -> tuple[Hypotheses, Tensor]:
    """The BS best are clustered, and each cluster gives its best in turn."""
    replies = replies.select(
        replies.scores.argsort(dim=1, descending=True, stable=True)[:, : settings.num_beams]
    )
    clusters = torch.zeros_like(replies.scores, dtype=torch.long)
    if settings.num_clusters > 1 and settings.num_return_sequences > 1:
        clusters = kmeans(_points(replies, features), replies.scores > -torch.inf, settings.num_clusters)
    indices = take_in_turn(replies.scores, clusters, settings.num_return_sequences, settings.num_clusters)
    return replies.select(indices), clusters.gather(1, indices)


def _least_alike(
    replies: Hypotheses, features: Features, settings: SearchSettings, diversifier: Diversifier
) -> tuple[Hypotheses, Tensor]:
    """Chosen as leaders are, from all that finished. The first K lead clusters, which the rest join."""
    lengths = (replies.beams >= 0).sum(2).clamp(min=1)
    log_probs = replies.scores * lengths.to(replies.scores.dtype) ** settings.length_penalty
    indices, is_real, _ = diversifier.choose(
        Written(log_probs, replies.written()), settings.num_return_sequences
    )
    replies = replies.select(indices)
    replies = replies._replace(scores=replies.scores.where(is_real, -torch.inf))
    seeds = torch.arange(indices.shape[1], device=indices.device).where(is_real, NO_SEED)
    return replies, cluster_around(seeds[:, : settings.num_clusters], _points(replies, features), is_real)[0]


def _points(replies: Hypotheses, features: Features) -> Points:
    return features.of_replies(replies.sequences[..., -replies.beams.shape[2] :], replies.beams >= 0)
