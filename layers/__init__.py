"""The parts of the network, each beside the fast form of its arithmetic."""
