"""Settling: waiting until the work that an action set off has ended and been drawn.

It observes the session's threads (`programs`), what a browser says of its pages (`work`), and the pixels (`drawing`).
`finishing` decides when one action is done, and `settler` tracks the actions that are under way.
"""
