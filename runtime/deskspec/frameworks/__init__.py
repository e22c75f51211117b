"""Offers tasks to the frameworks that trainers and evaluators use. Each module needs its own extra."""
