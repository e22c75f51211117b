"""Jinja2 templates, one for each output of the generator."""
