"""What plain beam search and cluster beam search each had to choose from."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch

from ..generation.kmeans import Points, kmeans
from ..text.detokenizing import detokenize
from ..text.words import END_MARK
from .desk import HelpDesk
from .workers import Job


def compare_searches(
    desk: HelpDesk, job: Job, sample: Mapping[str, Any], beams: int, clusters: int
) -> dict[str, Any]:
    """Each search's `reply` and `candidates`. A candidate is `unique` if the other search did not find it."""
    plain, clustered = (_search(desk, job, sample, beams, count) for count in (1, clusters))
    for search, other in ((plain, clustered), (clustered, plain)):
        found = {candidate["text"] for candidate in other["candidates"]}
        for candidate in search["candidates"]:
            candidate["unique"] = candidate["text"] not in found
    return {"plain": plain, "clustered": clustered}


def _search(desk: HelpDesk, job: Job, sample: Mapping[str, Any], beams: int, clusters: int) -> dict[str, Any]:
    """The likeliest candidate comes first, and clusters are numbered from 1 in that order."""
    search = {"num_beams": beams, "num_clusters": clusters, "num_return_sequences": beams, "do_sample": False}
    result = desk.reply(job, sample, is_recorded=False, with_candidates=True, **search)
    ranked = sorted(result["candidates"], key=lambda candidate: -candidate["log_prob"])
    words = [candidate["words"] for candidate in ranked]
    labels = job.run_model(partial(_cluster, desk.chat, words, clusters)) if ranked else []
    order = list(dict.fromkeys(labels))
    candidates = [
        {
            "text": candidate.get("reply") or detokenize(candidate["words"]),
            "log_prob": candidate["log_prob"],
            "chosen": candidate["chosen"],
            "cluster": order.index(label) + 1,
        }
        for candidate, label in zip(ranked, labels, strict=True)
    ]
    return {"reply": result["reply"], "candidates": candidates}


@torch.no_grad()
def _cluster(chat: Any, replies: Sequence[Sequence[str]], clusters: int) -> list[int]:
    """K-means on mean word vectors, which is how the search groups its finished list."""
    rows = [chat.processor.tokenizer.embedding_ids([*words, END_MARK]) for words in replies]
    means = torch.stack(
        [chat.model.embeddings(torch.tensor(row, device=chat.device)).mean(0) for row in rows]
    )
    present = torch.ones(1, len(rows), dtype=torch.bool, device=chat.device)
    return kmeans(Points.dense(means[None]), present, clusters)[0].tolist()
