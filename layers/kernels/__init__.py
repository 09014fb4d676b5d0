"""Speed tricks, each behind a function that says what it equals."""
