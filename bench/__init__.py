"""deskspec against the reference implementation. docs/operating/performance.md gives the method."""
