"""The words that questions are made with."""

# Prose seldom has these, so their idf is high, but they say nothing of what a question is about.
QUESTION_WORDS = frozenset(
    {
        *("what", "which", "who", "whom", "whose", "when", "where", "why", "how", "many", "much", "about"),
        *("do", "does", "did", "can", "could", "should", "would", "am", "there", "any", "get", "'s", "'m"),
        *("i", "me", "my", "we", "you", "your", "tell", "know", "please"),
    }
)
