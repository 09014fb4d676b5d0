"""The match features as docs/model.md describes them, one word and one sentence at a time."""

import math
from typing import NamedTuple

import torch


class Token(NamedTuple):
    stem: int
    passage: int
    weight: int
    capital: bool
    said: bool
    vector: torch.Tensor = None


def toy_cues(history, facts):
    """Cues for made-up ids, with three words to a passage."""

    def tokens(words, passages):
        return [
            Token(word // 2, passage, word * 17 % 90, word % 3 == 0, word % 4 < 2)
            for word, passage in zip(words, passages, strict=True)
        ]

    return tokens(history, [n // 3 for n in range(len(history))][::-1]), tokens(
        facts, [n // 3 for n in range(len(facts))]
    )


def same(a, b):
    return float(a.stem == b.stem)


def alike(a, b):
    return same(a, b) or max(0.0, (float(torch.cosine_similarity(a.vector, b.vector, 0)) - 0.4) / 0.6)


def found(word, among, likeness):
    return max((likeness(word, other) for other in among), default=0.0)


def mass(words, among=None, likeness=same):
    return sum(word.weight / 80 * (1 if among is None else found(word, among, likeness)) for word in words)


def features(history, facts):
    """(flags, scores) for each history token, and the same for each fact token."""
    asked, earlier = ([word for word in history if (word.passage == 0) == last] for last in (True, False))
    sentences = [[word for word in facts if word.passage == n] for n in sorted({w.passage for w in facts})]
    whole = max(mass(asked), 0.1)
    exact, near = ([mass(asked, sentence, likeness) for sentence in sentences] for likeness in (same, alike))
    best_exact, best_near = max(exact, default=0), max(near, default=0)
    is_best = [score > 0 and score >= best_near - 1e-3 for score in near]
    said = [
        sum(w.weight * w.said for w in words) / max(1, sum(w.weight for w in words)) for words in sentences
    ]

    def of_history(word):
        in_best = [other for other in facts if is_best[other.passage]]
        flags = [found(word, facts, same), found(word, in_best, same), word.passage == 0, word.capital]
        covered = [best_exact, best_near, mass(asked, facts), mass(asked, facts, alike)]
        sizes = [min(best_exact, 3), min(mass(asked), 6) / 3, found(word, facts, alike), word.weight / 80]
        return [*flags, not facts], [part / whole for part in covered] + sizes

    def of_fact(index, word):
        n = word.passage
        flags = [
            found(word, asked, same),
            found(word, [other for other in asked if other.weight > 32], alike) > 0.3,
            found(word, [other for other in earlier if other.weight > 32], same),
            word.capital,
            index == 0 or facts[index - 1].passage != n,
        ]
        return flags, [
            *(
                exact[n] / whole,
                near[n] / whole,
                max(-2, exact[n] - best_exact),
                max(-2, near[n] - best_near),
            ),
            *(is_best[n], mass(earlier, sentences[n]) / max(mass(earlier), 0.1), said[n], said[n] ** 4),
            *((near[n - 1] / whole, said[n - 1] ** 4) if n else (0, 0)),
            *(n == 0, math.log(1 + len(sentences[n])) - 3),
        ]

    return list(map(of_history, history)), [of_fact(*pair) for pair in enumerate(facts)]
