"""A loopback server that speaks Anthropic's, OpenAI's and Ollama's chat APIs, and fails as told."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Turn:
    """One reply. By default, a valid answer with the first label of each field."""

    values: dict = field(default_factory=dict)
    text: str | None = None
    stop: str | None = None
    refusal: str | None = None
    logprobs: list | None = None
    reasoning: str | None = None
    usage: dict | None = None
    status: int = 200
    body: str | None = None
    headers: dict = field(default_factory=dict)
    hang: bool = False
    drip: bool = False
    cut: bool = False


def fill(schema):
    if schema["type"] == "object":
        return {name: fill(inner) for name, inner in schema["properties"].items()}
    if schema["type"] == "array":
        return schema["items"]["enum"][-1:]
    return schema["enum"][0] if "enum" in schema else {"boolean": True, "string": "why", "number": 0.9}[schema["type"]]


def schema_of(request):
    return (
        request.get("format")
        or request.get("response_format", {}).get("json_schema", {}).get("schema")
        or request["output_config"]["format"]["schema"]
    )


def envelope(path, request, turn):
    if not request["messages"]:
        return {"message": {"role": "assistant", "content": ""}, "done": True, "done_reason": "load"}
    text = json.dumps(fill(schema_of(request)) | turn.values) if turn.text is None else turn.text
    message = {"role": "assistant", "content": text, "refusal": turn.refusal}
    message |= {"reasoning_content": turn.reasoning, "thinking": turn.reasoning}
    thoughts = [{"type": "thinking", "thinking": turn.reasoning, "signature": "s"}] if turn.reasoning else []
    return {
        "/v1/messages": {
            "type": "message",
            "content": [*thoughts, {"type": "text", "text": text}],
            "stop_reason": turn.stop or "end_turn",
            "usage": {"input_tokens": 1000, "output_tokens": 100},
        },
        "/chat/completions": {
            "choices": [{"message": message, "finish_reason": turn.stop or "stop"}],
            "usage": turn.usage or {"prompt_tokens": 1000, "completion_tokens": 100},
        },
        "/api/chat": {"message": message, "done": True, "done_reason": turn.stop or "stop", "logprobs": turn.logprobs},
    }[path]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/show":
            return self.reply(Turn(), json.dumps({"model_info": {"llama.context_length": server.window}}))
        with server.lock:
            server.headers.append(str(self.headers))
            (server.requests if request["messages"] else server.loads).append(request)
            server.arrivals.append(time.monotonic())
            scripted = server.script.pop(0) if server.script and request["messages"] else None
        turn = scripted or server.respond(request)
        if turn.hang:
            server.released.wait()
        return self.reply(turn, json.dumps(envelope(self.path, request, turn)) if turn.body is None else turn.body)

    def reply(self, turn, text):
        server, body = self.server, text.encode()
        with suppress(OSError):
            self.send_response(turn.status)
            length = len(body) + 100_000 * turn.drip
            for name, value in {"Content-Type": "application/json", "Content-Length": length, **turn.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            while turn.drip and not server.released.wait(0.01):
                self.wfile.write(b" ")
            self.wfile.write(body[:10] if turn.cut else body)

    def log_message(self, *arguments):
        pass


@contextmanager
def chat_server():
    """`script` holds the next replies, and `respond` makes the later ones. A hanging one waits for `released`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.requests, server.loads, server.arrivals, server.script = [], [], [], []
        server.headers, server.window = [], 32_768
        server.respond = lambda request: Turn()
        server.lock, server.released = threading.Lock(), threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.released.set()
            server.shutdown()


def until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result
