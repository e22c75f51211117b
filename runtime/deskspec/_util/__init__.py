"""Plumbing that several packages share: tasks and threads, restarts, files, text and lazy imports."""
