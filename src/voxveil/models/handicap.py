"""Goes as soon as tests/support/largest.py imports ChannelPenalty."""

from voxveil.models.channel_penalty import ChannelPenalty as Handicap

__all__ = ["Handicap"]
