"""Serves a suite as an OpenEnv environment, for `deskspec openenv`."""
