"""Programs and pages that react late, or move by themselves, for testing and timing settling.

Each counts its reactions, and ends one by painting a swatch in the count's colour. Any other colour is stale.
"""
