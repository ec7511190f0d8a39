#!/usr/bin/env python3
"""A scripted stand-in for the Chat Completions API, for driving a real pi.

    mock.py [PORT]      serve on 127.0.0.1 and print the matching models.json

The newest user message is the script: steps joined by " THEN ", one step per model
request. Text before the first keyword is ignored. After the last step it says "All done."

    HANG             stream some reasoning and never finish
    SAY text         end the turn with this text
    RUN command      call bash; "a ALSO b" makes two calls in one message
    ASK              call ask_person, which extension.ts provides
    TOOL name json   call any tool
    FAIL status      answer with that HTTP status
"""

import http.server
import itertools
import json
import re
import sys
import threading
import time

KEYWORD = re.compile(r"\b(HANG|SAY|RUN|ASK|TOOL|FAIL)\b ?(.*)", re.S)
serial = itertools.count(1)


def text_of(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or [])


def calls_for(word, rest):
    if word == "RUN":
        return [("bash", {"command": command}) for command in rest.split(" ALSO ")]
    if word == "ASK":
        return [("ask_person", {"question": "Which colour?", "options": ["Red", "Blue"]})]
    name, _, arguments = rest.partition(" ")
    return [(name, json.loads(arguments or "{}"))]


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def begin(self, status, kind):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.end_headers()

    def chunk(self, delta, finish=None, **extra):
        chunk = {
            "id": "chatcmpl-mock",
            "object": "chat.completion.chunk",
            "model": "mock-1",
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish}],
            **extra,
        }
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        prompt, step, output = "", 0, ""
        for message in body["messages"]:
            if message["role"] == "user" and (KEYWORD.search(text_of(message["content"])) or not prompt):
                prompt, step, output = text_of(message["content"]), 0, ""
            elif message["role"] == "tool":
                output = text_of(message["content"])
            elif message.get("tool_calls"):
                step += 1
            elif message["role"] == "assistant":
                prompt = ""
        self.server.turns.append({"prompt": prompt, "step": step, "output": output, "body": body})
        steps = [found.groups() for part in prompt.split(" THEN ") if (found := KEYWORD.search(part))]
        try:
            self.answer(*(steps[step] if step < len(steps) else ("SAY", "All done.")))
        except OSError:
            pass  # the client hung up, as it does on an abort

    def answer(self, word, rest):
        if word == "FAIL":
            self.begin(int(rest), "application/json")
            self.wfile.write(json.dumps({"error": {"message": f"mock failure {rest}"}}).encode())
            return
        self.begin(200, "text/event-stream")
        if word == "HANG":
            self.chunk({"reasoning_content": "Hmm."})
            while True:
                time.sleep(0.2)
                self.chunk({})
        if word == "SAY":
            self.chunk({"content": rest})
        else:
            self.chunk(
                {
                    "tool_calls": [
                        {
                            "index": index,
                            "id": f"call_{next(serial)}",
                            "type": "function",
                            "function": {"name": name, "arguments": json.dumps(arguments)},
                        }
                        for index, (name, arguments) in enumerate(calls_for(word, rest))
                    ]
                }
            )
        self.chunk(
            {},
            "stop" if word == "SAY" else "tool_calls",
            usage={"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050},
        )
        self.wfile.write(b"data: [DONE]\n\n")


class Mock(http.server.ThreadingHTTPServer):
    """Serves from a background thread. `turns` lists the requests seen."""

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.turns = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def models(self):
        return {
            "providers": {
                "mock": {
                    "baseUrl": f"http://127.0.0.1:{self.server_port}/v1",
                    "api": "openai-completions",
                    "apiKey": "dummy",
                    "models": [{"id": "mock-1"}],
                }
            }
        }


if __name__ == "__main__":
    print(json.dumps(Mock(int(sys.argv[1]) if sys.argv[1:] else 0).models(), indent=1), flush=True)
    threading.Event().wait()
