"""A recipe's `mix` section."""

from typing import Literal

from pydantic import Field

from ...recipes.recipe import Settings

Kind = Literal["question", "off_topic", "other_name", "more", "overview", "small_talk", "remark", "mention"]


class Exchange(Settings):
    """Turns that all get the same stock reply."""

    reply: str
    turns: list[str]


class Phrases(Settings):
    small_talk: list[Exchange]
    openers: list[str]  # said before a question, which stays a question
    overview: list[str]
    more: list[str]
    mentions: list[str] = Field(default_factory=list)  # remarks, with {} for what they are about


class MixSettings(Settings):
    # For each file, the rows of each kind to make. Rows are used again, varied, if there are too few.
    files: dict[str, dict[Kind, int]]
    phrases: Phrases
    # Questions about folders are held out by their folder, and others by their document.
    held_out_folders: list[str] = Field(default_factory=list)
    held_out_share: float = 0.03
    # Of first turns, the share that are asked after an exchange on something else.
    new_topic_share: float = 0.1
    seed: int = 0
    # The ids of rows to leave out, by the page that they ask about.
    left_out: dict[str, list[str]] = Field(default_factory=dict)
