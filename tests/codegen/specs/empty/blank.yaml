summary: Nothing yet.
