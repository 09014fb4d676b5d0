"""The parts of the network, and the step that the search calls."""
