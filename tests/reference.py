"""The paper, transcribed literally and slowly: one sample, one hypothesis and one position at a time.

It takes only the weights from the product. Where the paper is unclear it follows docs/model.md.
"""

import math
from collections import Counter

import torch
from reference_matching import features, toy_cues

PAD, UNK, START, END = range(4)


def similarity(history, fact, idf):
    """Eq. 1"""
    return sum(idf[word] * fact.count(word) for word in set(history))


def retrieve(history, sentences, idf, budget):
    ranking = sorted(
        range(len(sentences)), key=lambda n: (-round(similarity(history, sentences[n], idf), 9), n)
    )
    chosen = {}
    for number in ranking:
        if budget > 0:
            chosen[number] = sentences[number][:budget]
            budget -= len(chosen[number])
    return [chosen[number] for number in sorted(chosen)]


def lstm_step(lstm, x, h, c):
    gates = lstm.weight_ih_l0 @ x + lstm.bias_ih_l0 + lstm.weight_hh_l0 @ h + lstm.bias_hh_l0
    i, f, g, o = gates.chunk(4)
    c = f.sigmoid() * c + i.sigmoid() * g.tanh()
    return o.sigmoid() * c.tanh(), c


class Sample:
    """Pr(w | t, H, F) for one history and its facts, given as lists of ids."""

    def __init__(self, model, history, facts):
        self.model, self.history, self.facts = model, history, facts
        self.size = model.config.hidden_size
        self.zeros = model.generator.weight.new_zeros
        self.width = max([model.config.vocab_size - 1, *history, *facts]) + 1
        matches, self.priors = (None, None), {}
        if model.config.match_features:
            tokens = [
                [cue._replace(vector=self.vector(word)) for cue, word in zip(cues, words, strict=True)]
                for cues, words in zip(toy_cues(history, facts), (history, facts), strict=True)
            ]
            matches = features(*tokens)
        self.history_states = self.encode(model.history_encoder, model.history_attention, history, matches[0])
        self.fact_states = self.encode(model.fact_encoder, model.fact_attention, facts, matches[1])
        ends = self.zeros(2 * self.size)
        if history:
            ends = torch.cat([self.history_states[-1][: self.size], self.history_states[0][self.size :]])
        self.first_state = (model.bridge.weight @ ends + model.bridge.bias).chunk(2)

    def vector(self, word):
        table = self.model.embeddings.weight
        return table[word] if word < len(table) else self.model.embeddings(torch.tensor([word]))[0]

    def encode(self, encoder, attention, words, matches):
        config = self.model.config
        inputs = [self.vector(word) for word in words]
        if matches:
            flag = config.random_vector_std * math.sqrt(config.embedding_size)
            flags = [flag * self.zeros(0).new_tensor(flags) for flags, _ in matches]
            inputs = [torch.cat(pair) for pair in zip(inputs, flags, strict=True)]

        def run(lstm, inputs):
            h = c = self.zeros(self.size)
            for x in inputs:
                h, c = lstm_step(lstm, x, h, c)
                yield h

        backwards = list(run(encoder.backwards, inputs[::-1]))[::-1]
        states = [torch.cat(pair) for pair in zip(run(encoder.forwards, inputs), backwards, strict=True)]
        if not matches:
            return states
        terms = [attention.from_scores(self.zeros(0).new_tensor(scores)) for _, scores in matches]
        self.priors[attention] = 4 * torch.stack(terms)[:, 0]
        return [state + term[1:] for state, term in zip(states, terms, strict=True)]

    def attend(self, attention, words, states, h, written):
        if not words:
            return self.zeros(0), self.zeros(2 * self.size)
        states = torch.stack(states)
        inner = states @ attention.key.weight.T + attention.query.weight @ h + attention.query.bias
        e = torch.tanh(inner) @ attention.energy.weight[0]  # Eq. 3 and 6
        e = e + self.priors.get(attention, 0)
        if attention.continuation is not None:
            for k, bonus in enumerate(attention.continuation(h), start=1):
                continues = [i >= k and words[i - k : i] == written[-k:] for i in range(len(words))]
                e = e + bonus * torch.tensor(continues)
        alpha = e.softmax(0)  # Eq. 4 and 7
        return alpha, alpha @ states  # Eq. 5 and 8

    def step(self, written, state):
        """Each mode's share of every word [3, width], the two attentions, and the decoder's next state."""
        model, x = self.model, self.vector(written[-1])
        h, c = lstm_step(model.reply_lstm, x, *state)
        on_history, history_context = self.attend(
            model.history_attention, self.history, self.history_states, h, written
        )
        on_facts, fact_context = self.attend(model.fact_attention, self.facts, self.fact_states, h, written)
        logits = model.mode(torch.cat([fact_context, history_context, h, x]))
        logits = logits + torch.tensor([0, 0 if self.history else -math.inf, 0 if self.facts else -math.inf])
        mode = logits.softmax(0)  # Eq. 9
        generated = (model.generator.weight @ h).softmax(0)
        by_mode = [
            torch.cat([generated, self.zeros(self.width - len(generated))]),
            self.zeros(self.width).index_add(0, torch.tensor(self.history, dtype=torch.long), on_history),
            self.zeros(self.width).index_add(0, torch.tensor(self.facts, dtype=torch.long), on_facts),
        ]
        return mode[:, None] * torch.stack(by_mode), (on_history, on_facts), (h, c)  # Eq. 10 sums over modes

    def force(self, reply):
        """For each word of `reply`: log Pr(word), the whole distribution, its mode and its position."""
        written, state = [START], self.first_state
        for word in reply:
            if word >= self.model.config.vocab_size and word not in self.history + self.facts:
                word = UNK
            shares, attentions, state = self.step(written, state)
            mode, position = int(shares[:, word].argmax()), -1
            if mode:
                source = (self.history, self.facts)[mode - 1]
                positions = [i for i, other in enumerate(source) if other == word]
                position = max(positions, key=lambda i: attentions[mode - 1][i].item())
            yield shares[:, word].sum().log(), shares.sum(0), mode, position
            written = [*written, word]


def kmeans(points, k):
    """Lloyd's algorithm from the first k points. Equal distances go to the earlier centroid."""
    points = torch.stack(points)
    centroids = list(points[:k])

    def assign():
        distances = torch.stack([((points - centroid) ** 2).sum(1) for centroid in centroids], 1)
        return (distances <= distances.amin(1, keepdim=True) + 1e-12).int().argmax(1)

    labels = assign()
    for _ in range(10):
        centroids = [
            points[labels == n].mean(0) if (labels == n).any() else c for n, c in enumerate(centroids)
        ]
        previous, labels = labels, assign()
        if torch.equal(previous, labels):
            break
    return labels.tolist()


def choose(candidates, beam_size, clusters):
    """`candidates` are (cluster, hypothesis), best first."""
    taken, within_quota, leftovers = Counter(), [], []
    for cluster, hypothesis in candidates:
        taken[cluster] += 1
        (within_quota if taken[cluster] <= beam_size // clusters else leftovers).append(hypothesis)
    return (within_quota + leftovers)[:beam_size]


@torch.no_grad()
def cluster_beam_search(
    sample, beam_size, clusters, pool, min_length, max_length, ngram=2, length_penalty=0, margin=math.inf
):
    """Algorithm 1, up to "Sort R": a list of (score, reply)."""

    def mean_vector(words):
        return torch.stack([sample.vector(word) for word in words]).mean(0)

    def has_ended(hypothesis):
        return hypothesis[1][-1] == END or len(hypothesis[1]) > max_length

    live, complete = [(0.0, [START], sample.first_state)], []
    while live and len(complete) < beam_size:
        extended = []
        for score, written, state in live:
            shares, _, state = sample.step(written, state)
            log_probs = shares.sum(0).log()
            log_probs[[PAD, UNK, START] + [END] * (len(written) <= min_length)] = -math.inf
            for start in range(len(written) - ngram + 1 if ngram else 0):
                if written[start : start + ngram - 1] == written[len(written) - ngram + 1 :]:
                    log_probs[written[start + ngram - 1]] = -math.inf
            top = log_probs.topk(min(2 * beam_size, len(log_probs)))
            for log_prob, word in zip(top.values.tolist(), top.indices.tolist(), strict=True):
                if log_prob > -math.inf:
                    extended.append((score + log_prob, [*written, word], state))
        if not extended:
            complete = complete or live
            break
        extended.sort(key=lambda hypothesis: -hypothesis[0])
        if pool == "global":
            extended = extended[: 2 * beam_size]
        best = max(score for score, _, _ in [*extended, *complete])
        if not (extended := [hypothesis for hypothesis in extended if hypothesis[0] >= best - margin]):
            break
        labels = kmeans([mean_vector(written[1:]) for _, written, _ in extended], clusters)
        labelled = list(zip(labels, extended, strict=True))
        complete += filter(has_ended, choose(labelled, beam_size, clusters))
        live = choose([pair for pair in labelled if not has_ended(pair[1])], beam_size, clusters)
    replies = [(score / (len(written) - 1) ** length_penalty, written[1:]) for score, written, _ in complete]
    replies = sorted(replies, key=lambda reply: -reply[0])[:beam_size]
    labels = kmeans([mean_vector(words) for _, words in replies], clusters)
    turns = [labels[:number].count(label) for number, label in enumerate(labels)]
    return [replies[number] for number in sorted(range(len(replies)), key=turns.__getitem__)]
