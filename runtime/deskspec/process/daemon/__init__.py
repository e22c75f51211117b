"""The guardian's own process.

It runs without site-packages and lives as long as a desktop does, so these modules import only each other (relatively)
and the cheap parts of the standard library.
"""
