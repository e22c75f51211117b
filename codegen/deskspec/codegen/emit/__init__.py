"""One small emitter for each output. Each maps the typed model to file names and their text."""
