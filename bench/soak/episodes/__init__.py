"""The soak of whole episodes: a pool of browsers, with faults injected."""
