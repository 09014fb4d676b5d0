"""From the search's n-best to one reply, with its spans and sources."""
