"""Repairing invalid Unicode, and describing how a program ended."""

import signal


def valid_text(text: str) -> str:
    """The text with U+FFFD for each half of a surrogate pair, which JSON can carry and UTF-8 can't."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def describe_exit(returncode: int) -> str:
    """How a program ended, as in "exited with 1" or "was ended by SIGKILL"."""
    return f"was ended by {signal_name(-returncode)}" if returncode < 0 else f"exited with {returncode}"


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:  # Most real-time signals have no name.
        return f"SIG{number}"
