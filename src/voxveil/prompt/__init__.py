"""The spoken prompt: were these digits read, and which audio is theirs?

It is a check on the device. Altered software, a cloned voice and spliced digits still pass.
"""

from voxveil.prompt.checker import Checker, load_checker, was_read
from voxveil.prompt.graph import prompt_graph
from voxveil.prompt.listener import Listener

__all__ = ["Checker", "Listener", "load_checker", "prompt_graph", "was_read"]
