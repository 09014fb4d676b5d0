import random
from itertools import product

import kenlm
import pytest

from pgchat.training.kneser_ney import write_arpa


def read_arpa(path):
    """N-gram -> its log10 probability and, below the top order, its log10 backoff."""
    rows = [line.split("\t") for line in path.read_text(encoding="utf-8").split("\n") if "\t" in line]
    return {ngram: [float(number) for number in (first, *rest)] for first, ngram, *rest in rows}


def estimate(folder, lines):
    write_arpa((line.split(" ") for line in lines), folder / "model.arpa")
    return read_arpa(folder / "model.arpa")


def assert_every_context_sums_to_one(path):
    model = kenlm.Model(str(path))
    words = [ngram for ngram in read_arpa(path) if " " not in ngram and ngram not in ("<s>", "</s>")]
    for context in [(), *product(words), *product(words, repeat=2)]:
        before = model.score(" ".join(context), eos=False)
        scores = [model.score(" ".join((*context, word)), eos=False) for word in words]
        scores.append(model.score(" ".join(context)))
        assert sum(10 ** (score - before) for score in scores) == pytest.approx(1, abs=1e-4), context


def test_probabilities_of_a_corpus_small_enough_to_do_by_hand(tmp_path):
    entries = estimate(tmp_path, ["a b", "a b", "b"])
    # Discounts fall back to 0.5, 1, 1.5. The words before a: <s>; before b: <s>, a; before </s>: b.
    unknown = (0.5 + 1 + 0.5) / 4 / 4
    b = (2 - 1) / 4 + unknown
    b_after_a = (1 - 0.5) / 1 + 0.5 * b
    expected = {
        "<unk>": unknown,
        "b": b,
        "a b": b_after_a,
        "<s> b": (1 - 0.5) / 3 + (1 + 0.5) / 3 * b,
        "<s> a b": (2 - 1) / 2 + 1 / 2 * b_after_a,
    }
    assert {ngram: 10 ** entries[ngram][0] for ngram in expected} == pytest.approx(expected)


def test_discounts_follow_chen_and_goodman(tmp_path):
    times = {"a": 1, "b": 1, "c": 1, "d": 1, "e": 2, "f": 2, "g": 3, "h": 4}
    entries = estimate(tmp_path, [word for word, count in times.items() for _ in range(count)])
    y = 4 / (4 + 2 * 2)
    discounts = {"a": 1 - 2 * y * 2 / 4, "e": 2 - 3 * y * 1 / 2, "g": 3 - 4 * y * 1 / 1}
    for word, discount in discounts.items():
        # One trigram has this context, so its backoff is the share that was discounted.
        assert 10 ** entries[f"<s> {word}"][1] == pytest.approx(discount / times[word])


@pytest.mark.parametrize("lines", [[""], ["", "", "a"], ["a"], ["a a a a"], ["né à 東京"], ["a b c"] * 50])
def test_degenerate_corpora_give_distributions(tmp_path, lines):
    estimate(tmp_path, lines)
    assert_every_context_sums_to_one(tmp_path / "model.arpa")


@pytest.mark.parametrize("seed", range(20))
def test_random_corpora_give_distributions(tmp_path, seed):
    rng = random.Random(seed)
    lines = [" ".join(rng.choices("aaabbcdef", k=rng.randrange(7))) for _ in range(rng.randint(1, 40))]
    estimate(tmp_path, lines)
    assert_every_context_sums_to_one(tmp_path / "model.arpa")


def test_marks_are_skipped_and_whitespace_separates_words(tmp_path):
    odd = estimate(tmp_path, ["<s> a <unk> b </s> c", "a\tb\n<UNK>\0c"])
    assert odd == estimate(tmp_path, ["a b c", "a b c"])


def test_no_sentences_is_an_error_and_writes_nothing(tmp_path):
    with pytest.raises(ValueError, match="at least one sentence"):
        estimate(tmp_path, [])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("corpus", ["tiny", "dull_replies"])
def test_matches_lmplz(tmp_path, reference_data, corpus):
    folder = reference_data("kneser_ney")
    ours = estimate(tmp_path, (folder / f"{corpus}.txt").read_text(encoding="utf-8").splitlines())
    theirs = read_arpa(folder / f"{corpus}.arpa")
    assert ours.keys() == theirs.keys()
    for ngram, numbers in theirs.items():
        assert ours[ngram] == pytest.approx(numbers, abs=1e-4), ngram
