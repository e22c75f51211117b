"""Whole episodes, played by deskspec and by its peers."""
