"""The `pgchat` command: parsing and printing only."""
