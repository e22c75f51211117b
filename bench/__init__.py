"""deskspec against the reference implementation. docs/performance.md gives the method."""
