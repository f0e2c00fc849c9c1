"""Runs `victor chat` against a scripted model, and prints as JSON what happened. Only for the sandbox.

python victor_chat.py REPLIES_JSON ARGUMENT...
"""

import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MODEL = "qwen3-coder:30b"


class ScriptedModel(BaseHTTPRequestHandler):
    """A reply is `{"say": text}`, `{"call": [tool, arguments]}` or both, after `"wait"` seconds.

    The last one is repeated.
    """

    def do_GET(self):
        self.respond("application/json", json.dumps({"object": "list", "data": [{"id": MODEL}]}))

    def do_POST(self):
        requests, replies = self.server.requests, self.server.replies
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/embeddings"):
            # All texts are alike, so Victor's own ranking keeps every tool.
            return self.respond("application/json", json.dumps({"embedding": [1.0] * 384}))
        requests.append(request)
        reply = replies[min(len(requests), len(replies)) - 1]
        time.sleep(reply.get("wait", 0))
        delta = {"role": "assistant", "content": reply.get("say", "")}
        if "call" in reply:
            function = {"name": reply["call"][0], "arguments": json.dumps(reply["call"][1])}
            delta["tool_calls"] = [{"index": 0, "id": f"call{len(requests)}", "type": "function", "function": function}]
        ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if "call" in reply else "stop"}
        usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
        chunks = [{"choices": [{"index": 0, "delta": delta}]}, {"choices": [ending], "usage": usage}]
        return self.respond(
            "text/event-stream", "".join(f"data: {c}\n\n" for c in [*map(json.dumps, chunks), "[DONE]"])
        )

    def respond(self, kind, body):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *message):
        pass


def main(replies, *arguments):
    server = ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel)
    server.replies, server.requests = json.loads(replies), []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    profiles = {"profiles": {"default": {"provider": "vllm", "model": MODEL}}}
    (Path.home() / ".victor/profiles.yaml").write_text(json.dumps(profiles))
    address = f"http://127.0.0.1:{server.server_port}"
    os.environ["VICTOR_PROVIDER__OLLAMA_BASE_URL"] = address
    command = ["victor", "chat", "--provider", "vllm", "--model", MODEL, "--endpoint", f"{address}/v1"]
    command += ["--headless", "--plain"]
    chat = subprocess.run([*command, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    json.dump({"status": chat.returncode, "output": chat.stdout + chat.stderr, "requests": server.requests}, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
