"""Settling: waiting until the work that an action set off has ended and been drawn.

The evidence is the session's threads (`programs`), what a browser says of its pages (`work`), and the pixels
(`stillness`). `finishing` weighs it for one action, and `settler` keeps the actions that are under way.
"""
