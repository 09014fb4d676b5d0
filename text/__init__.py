"""Words, sentences, passages and their headings, turns and roles."""
