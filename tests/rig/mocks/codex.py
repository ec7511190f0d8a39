#!/usr/bin/env python3
"""A scripted stand-in for the Responses API, for driving a real Codex CLI.

    mock.py [PORT]      serve on 127.0.0.1 and print the matching config.toml

The newest user message is the script: steps joined by " THEN ", one step per model
request. Text before the first keyword is ignored. After the last step it says "All done."

    HANG               stream some reasoning and never finish
    PAUSE seconds      think that long, then take the next step
    SAY text           end the turn with this text
    RUN command        run a shell command and poll it until it ends
    BACKGROUND command start a shell command and move on after 250 ms
    ESCALATE command   ask to run a command outside the sandbox
    PATCH path         add a file with apply_patch
    ASK                the blocking question tool (Plan mode)
    NUDGE              the non-blocking question tool
    PLAN               end the turn with a proposed plan (Plan mode)
    SPAWN script       start a subagent; write its steps with " AND " for " THEN "
    FLOOD kib          commentary of that size, then the next step
    FAIL status        answer with that HTTP status; "FAIL usage" is a used-up plan
    TOOL name json     call a tool, nested in a script if the model is in code mode
    CALL name json     call a top-level tool; "namespace.name" is allowed
    JS source          run a code-mode script
"""

import http.server
import itertools
import json
import re
import sys
import threading
import time

KEYWORD = re.compile(
    r"\b(HANG|PAUSE|SAY|RUN|BACKGROUND|ESCALATE|PATCH|ASK|NUDGE|PLAN|SPAWN|FLOOD|FAIL|TOOL|CALL|JS)\b ?(.*)", re.S
)
QUESTION = {
    "id": "colour",
    "header": "Colour",
    "question": "Which colour?",
    "options": [{"label": "Red", "description": "Warm."}, {"label": "Blue", "description": "Cool."}],
}
serial = itertools.count(1)


def text_of(value):
    if isinstance(value, list):
        return "\n".join(part.get("text") or part.get("encrypted_content") or "" for part in value)
    return value or ""


def message(text, phase="final_answer"):
    return {
        "type": "message",
        "id": f"msg_{next(serial)}",
        "role": "assistant",
        "phase": phase,
        "content": [{"type": "output_text", "text": text}],
    }


class Script:
    """Where one request stands. The step number travels in the call id, so the mock keeps no state."""

    def __init__(self, body):
        items = body.get("input", [])
        self.code_mode = any(item.get("type") == "additional_tools" for item in items)
        self.prompt, self.step, self.output = "", 0, ""
        for item in items:
            text = text_of(item.get("content"))
            from_person = item.get("role") == "user" and not re.match(r"<(?!send_user_message)", text)
            from_parent = item.get("type") == "agent_message" and "NEW_TASK" in text
            # A message with no script, such as the watchdog's, lets the running script go on.
            if (from_person or from_parent) and (KEYWORD.search(text) or not self.prompt):
                self.prompt, self.step, self.output = text, 0, ""
            elif item.get("phase") == "final_answer":
                self.prompt = ""
            elif item.get("type", "").endswith("_call_output"):
                if found := re.match(r"call_(\d+)_", item.get("call_id") or ""):
                    self.step, self.output = int(found[1]) + 1, text_of(item.get("output"))
        self.steps = [found.groups() for part in self.prompt.split(" THEN ") if (found := KEYWORD.search(part))]

    def call(self, name, arguments):
        namespace, _, name = name.rpartition(".")
        item = {"id": f"fc_{next(serial)}", "call_id": f"call_{self.step}_{next(serial)}", "name": name}
        if namespace:
            item["namespace"] = namespace
        if isinstance(arguments, str):
            return {"type": "custom_tool_call", **item, "id": f"ctc_{next(serial)}", "input": arguments}
        return {"type": "function_call", **item, "arguments": json.dumps(arguments)}

    def tool(self, name, arguments):
        if self.code_mode:
            return self.call("exec", f"text(await tools.{name}({json.dumps(arguments)}));")
        return self.call(name, arguments)

    def poll(self):
        """The call that keeps waiting for the previous step, if that has not ended."""
        cell = re.search(r"running with cell ID ([\w:]+)", self.output)
        process = re.search(r'(?:running with session ID |"session_id":)(\d+)', self.output)
        if not (cell or process) or self.steps[self.step - 1][0] == "BACKGROUND":
            return None
        self.step -= 1
        if cell:
            return self.call("wait", {"cell_id": cell[1], "yield_time_ms": 30000})
        return self.tool("write_stdin", {"session_id": int(process[1]), "yield_time_ms": 30000})

    def item(self, word, rest):
        if word == "SAY":
            return message(rest)
        if word == "PLAN":
            return message("<proposed_plan>\n# Paint it\n1. Buy paint.\n2. Paint.\n</proposed_plan>")
        if word == "RUN":
            return self.tool("exec_command", {"cmd": rest})
        if word == "BACKGROUND":
            return self.tool("exec_command", {"cmd": rest, "yield_time_ms": 250})
        if word == "ESCALATE":
            return self.tool(
                "exec_command", {"cmd": rest, "sandbox_permissions": "require_escalated", "justification": "May I?"}
            )
        if word == "PATCH":
            return self.tool("apply_patch", f"*** Begin Patch\n*** Add File: {rest}\n+hello\n*** End Patch\n")
        if word == "ASK":
            name = "message_user__request_user_input" if self.code_mode else "request_user_input"
            return self.tool(name, {"questions": [QUESTION]})
        if word == "NUDGE":
            return self.call(
                "request_user_input_async", {"questions": [{"title": "Which colour?", "options": ["Red", "Blue"]}]}
            )
        if word == "SPAWN":
            return self.call(
                "collaboration.spawn_agent",
                {
                    "task_name": f"child_{next(serial)}",
                    "fork_turns": "none",
                    "message": rest.replace(" AND ", " THEN "),
                },
            )
        if word == "JS":
            return self.call("exec", rest)
        name, _, arguments = rest.partition(" ")
        return (self.tool if word == "TOOL" else self.call)(name, json.loads(arguments or "{}"))


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.send_error(404)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        meta = json.loads(self.headers.get("x-codex-turn-metadata") or "{}")
        script = Script(body)
        if meta.get("thread_source") == "thread_title":
            words = re.findall(r"\[([\w-]+)\]", script.prompt)
            script.steps, script.step = [("SAY", json.dumps({"title": (words or ["Mock"])[-1][:36]}))], 0
        elif meta.get("request_kind") == "compaction":
            script.steps = [("HANG", "")] if self.server.hold_compaction else [("SAY", "A summary.")]
            script.step, script.output = 0, ""
        else:
            self.server.turns.append(
                {
                    "thread": meta.get("thread_id"),
                    "prompt": script.prompt,
                    "step": script.step,
                    "output": script.output,
                    "meta": meta,
                    "body": body,
                }
            )
        try:
            self.answer(script)
        except OSError:
            pass  # the client hung up, as it does on an interrupt

    def event(self, kind, **fields):
        self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode())

    def emit(self, item):
        if item["type"] == "message":
            self.event("response.output_item.added", item={**item, "content": []})
            self.event("response.output_text.delta", item_id=item["id"], delta=item["content"][0]["text"])
        self.event("response.output_item.done", item=item)

    def think(self, seconds):
        item = {"type": "reasoning", "id": f"rs_{next(serial)}", "summary": []}
        self.event("response.output_item.added", item=item)
        self.event("response.reasoning_summary_text.delta", item_id=item["id"], summary_index=0, delta="Hmm.")
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            time.sleep(0.1)
            self.event("response.in_progress")
        self.emit({**item, "summary": [{"type": "summary_text", "text": "Hmm."}]})

    def fail(self, what):
        error = {"type": "mock_error", "message": f"mock failure {what}"}
        if what == "usage":
            error = {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": int(time.time()) + 3600}
        payload = json.dumps({"error": error}).encode()
        self.send_response(429 if what == "usage" else int(what))
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def answer(self, script):
        last = script.poll()
        rest = [] if last else script.steps[script.step :]
        if rest and rest[0][0] == "FAIL":
            return self.fail(rest[0][1].strip())
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        response = f"resp_{next(serial)}"
        self.event("response.created", response={"id": response})
        for word, argument in rest:
            if word in ("HANG", "PAUSE"):
                self.think(float(argument if word == "PAUSE" else "inf"))
            elif word == "FLOOD":
                self.emit(message(("filler " * 146 + "\n\n") * int(argument), "commentary"))
            else:
                last = script.item(word, argument.strip())
                break
            script.step += 1
        self.emit(last or message("All done."))
        self.event(
            "response.completed",
            response={
                "id": response,
                "usage": {
                    "input_tokens": 1000,
                    "input_tokens_details": {"cached_tokens": 400},
                    "output_tokens": 50,
                    "output_tokens_details": {"reasoning_tokens": 10},
                    "total_tokens": 1050,
                },
            },
        )


class Mock(http.server.ThreadingHTTPServer):
    """Serves from a background thread. `turns` lists every request but titles and compactions."""

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.turns = []
        self.hold_compaction = False
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def config(self):
        return f"""model_provider = "mock"
check_for_update_on_startup = false

[model_providers.mock]
name = "mock"
base_url = "http://127.0.0.1:{self.server_port}/v1"
wire_api = "responses"
experimental_bearer_token = "dummy"
request_max_retries = 0
stream_max_retries = 1

[analytics]
enabled = false

[features]
plugins = false

[tui]
animations = false

[notice.model_migrations]
"gpt-5.5" = "gpt-6-sol"
"""


if __name__ == "__main__":
    print(Mock(int(sys.argv[1]) if sys.argv[1:] else 0).config(), flush=True)
    threading.Event().wait()
