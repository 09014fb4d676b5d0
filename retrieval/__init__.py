"""Documents to sentences to facts (Eq. 1)."""
