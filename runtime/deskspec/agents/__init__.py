"""Coding agents' command lines behind one interface. The events are in `deskspec.generated.agent_runs`."""

from deskspec.agents.agent import Agent
from deskspec.agents.kinds import KINDS
from deskspec.agents.options import RunOptions
from deskspec.agents.run import AgentError, Run
from deskspec.generated.agent_runs import HttpServer, StdioServer

__all__ = ["KINDS", "Agent", "AgentError", "HttpServer", "Run", "RunOptions", "StdioServer"]
