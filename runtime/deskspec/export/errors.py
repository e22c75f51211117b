"""Why one episode can't be exported, which doesn't stop the others."""


class DamagedError(Exception):
    """A part of the episode's folder is missing, or can't be read."""


class UnwritableError(Exception):
    """The chosen format has no way to say what the agent did."""
