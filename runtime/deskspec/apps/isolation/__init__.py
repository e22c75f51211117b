"""Running an app's Python in a server process of its own.

The lifecycle stays in the desktop's server, so the app's program and its launch log outlive this process. `proxy`
represents the app there, and `server` is the other process. They talk through `process.rpc`.
"""
