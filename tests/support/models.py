"""A scripted stand-in for the models' APIs on loopback, and their real SDKs pointed at it."""

import base64
import io
import json
import threading
import types
import typing
from collections import abc, deque
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import typing_extensions
from PIL import Image

TOOLSET = "computer_toolset_20260801"
DUMMY_KEY = "not-a-key"
INPUT_TOKENS, OUTPUT_TOKENS = 1000, 20


@dataclass
class Raw:
    """An answer that isn't a model's reply. A body that isn't text is sent as JSON."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


class Endpoint:
    """Answers a request with `script`'s next list of items or `Raw`, and keeps `(headers, body)` in `requests`."""

    def __init__(self):
        self.url = None
        self.script = deque()
        self.requests = []

    def answer(self, path, headers, body):
        self.requests.append((headers, body))
        if isinstance(self.script[0], Raw):
            return self.script.popleft()
        if path.endswith(":generateContent"):
            self.path, parts = path, self.script.popleft()
            candidate = parts if isinstance(parts, dict) else {"content": {"role": "model", "parts": parts}}
            usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": 5, "thoughtsTokenCount": 15}
            return {"candidates": [{"finishReason": "STOP", **candidate}], "usageMetadata": usage}
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        common = {"id": f"reply_{len(self.requests)}", "model": body["model"], "usage": usage}
        if path.startswith("/v1/messages"):
            return {**common, "type": "message", "role": "assistant", "content": self.script.popleft()}
        return {**common, "object": "response", "output": self.script.popleft()}


@contextmanager
def scripted_endpoint():
    endpoint = Endpoint()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer = endpoint.answer(self.path, self.headers, request)
            raw = answer if isinstance(answer, Raw) else Raw(200, answer)
            body = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
            self.send_response(raw.status)
            for name, value in raw.headers.items():
                self.send_header(name, value)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        endpoint.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield endpoint
        finally:
            server.shutdown()
            thread.join()


def steers_an_sdk(variable):
    return variable.upper().startswith(("ANTHROPIC_", "OPENAI_", "GEMINI_", "GOOGLE_")) or variable.upper().endswith(
        "_PROXY"
    )


def sdk_options(sdk, url):
    http = sdk.DefaultAsyncHttpxClient(trust_env=False, verify=False)
    return {"api_key": DUMMY_KEY, "base_url": url, "max_retries": 0, "http_client": http}


def tool_uses(tool, *actions):
    """Anthropic's blocks for these `(name, input)` pairs."""
    return [
        {"type": "tool_use", "id": f"toolu_{number}", "caller": {"type": "direct"}}
        | (
            {"toolset_name": "computer", "name": name, "input": arguments}
            if tool == TOOLSET
            else {"name": "computer", "input": {"action": name, **arguments}}
        )
        for number, (name, arguments) in enumerate(actions)
    ]


def computer_calls(tool, *actions, checks=()):
    """OpenAI's items for these `(type, fields)` pairs: one batch, or for the preview a call each."""
    actions = [{"type": name, **fields} for name, fields in actions]
    common = {"type": "computer_call", "status": "completed", "pending_safety_checks": list(checks)}
    bodies = [{"actions": actions}] if tool == "computer" else [{"action": action} for action in actions]
    return [{**common, "id": f"cu_{number}", "call_id": f"call_{number}", **body} for number, body in enumerate(bodies)]


def function_calls(*calls):
    """Gemini's parts for these `(name, args)` pairs."""
    return [{"functionCall": {"name": name, "args": arguments}} for name, arguments in calls]


def picture(result):
    """The image in any vendor's result."""
    if "functionResponse" in result:
        data = result["functionResponse"]["parts"][0]["inlineData"]["data"]
    elif "output" in result:
        data = result["output"]["image_url"].removeprefix("data:image/png;base64,")
    else:
        data = result["content"][0]["source"]["data"]
    return Image.open(io.BytesIO(base64.b64decode(data, validate=True)), formats=["PNG"]).convert("RGB")


def conforms(value, kind):
    """Whether JSON has an SDK's param type, with no unknown key. The SDKs send whatever they are given."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return any(conforms(value, member) for member in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin in (typing.Required, typing.Annotated):
        return conforms(value, arguments[0])
    if origin in (list, abc.Iterable, abc.Sequence):
        return isinstance(value, list) and all(conforms(item, arguments[0]) for item in value)
    if typing_extensions.is_typeddict(kind):
        fields = _fields(kind)
        required = {name for name, hint in fields.items() if typing.get_origin(hint) is typing.Required}
        has_keys = isinstance(value, dict) and required <= value.keys() <= fields.keys()
        return has_keys and all(conforms(item, fields[name]) for name, item in value.items())
    if origin is dict:
        return isinstance(value, dict)
    return kind is object or type(value) is kind


@cache
def _fields(kind):
    return typing.get_type_hints(kind, include_extras=True)
