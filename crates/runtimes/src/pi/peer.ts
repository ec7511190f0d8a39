// Added by `turnminder connect`, and removed by `turnminder disconnect`.
// It tells turnminder this session's state, and lets it answer dialogs and send messages.
import { spawn } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import type { ExtensionAPI, ExtensionContext, ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";

const PROGRAM: string = "<program>";
const EXCHANGE: string = "<exchange>";

type Dialog = { method: string; title?: string; message?: string; options?: string[] };
type Response = { value?: string; confirmed?: boolean };

export default function (pi: ExtensionAPI): void {
  if (process.env.TURNMINDER_HELPER || !fs.existsSync(PROGRAM)) return;
  pi.registerMcpServer("turnminder", { command: PROGRAM, args: ["mcp"], exposure: "direct" });

  const stateFile = join(EXCHANGE, `pi-${process.pid}.json`);
  let working = false;
  let prompt: Dialog | undefined;
  let asked: Dialog | undefined;
  let inbox: fs.FSWatcher | undefined;

  function report(context: ExtensionContext): void {
    // A dialog outside a turn is one that the person opened.
    const dialog = working ? prompt && (asked ?? prompt) : undefined;
    const state = dialog ? "waiting" : working ? "working" : "idle";
    const session = context.sessionManager;
    const content = {
      state,
      dialog,
      since: Date.now(),
      session: session.getSessionId(),
      file: session.getSessionFile(),
    };
    quietly(() => {
      fs.writeFileSync(`${stateFile}.new`, JSON.stringify(content), { mode: 0o600 });
      fs.renameSync(`${stateFile}.new`, stateFile);
    });
  }

  function takeMessages(): void {
    const own = (name: string): boolean => name.startsWith(`pi-${process.pid}.`) && name.endsWith(".say");
    for (const name of fs.readdirSync(EXCHANGE).filter(own).sort()) {
      const text = fs.readFileSync(join(EXCHANGE, name), "utf8");
      fs.unlinkSync(join(EXCHANGE, name));
      pi.sendUserMessage(text, { deliverAs: "steer" });
    }
  }

  // Shows a dialog in the terminal and in turnminder at once. The first answer wins.
  async function race<T>(
    dialog: Dialog,
    options: ExtensionUIDialogOptions | undefined,
    open: (options: ExtensionUIDialogOptions) => Promise<T>,
    read: (response: Response) => T,
  ): Promise<T> {
    const answered = new AbortController();
    let response: Response | undefined;
    let output = "";
    const hook = spawn(PROGRAM, ["hook", "pi"], { stdio: "pipe" });
    hook.on("error", () => {}).stdin.on("error", () => {});
    hook.stdin.end(JSON.stringify({ ...dialog, pid: process.pid }));
    hook.stdout.on("data", (chunk: Buffer) => {
      output += chunk;
    });
    hook.on("close", () =>
      quietly(() => {
        const parsed: Response = JSON.parse(output);
        if (parsed.value === undefined && parsed.confirmed === undefined) return;
        response = parsed;
        answered.abort();
      }),
    );
    asked = dialog;
    try {
      const signal = AbortSignal.any([answered.signal, ...(options?.signal ? [options.signal] : [])]);
      const inTerminal = await open({ ...options, signal });
      return response ? read(response) : inTerminal;
    } finally {
      asked = undefined;
      hook.kill();
    }
  }

  pi.on("session_start", (_, context) => {
    quietly(() => {
      fs.mkdirSync(EXCHANGE, { recursive: true, mode: 0o700 });
      inbox = fs.watch(EXCHANGE, { persistent: false }, () => quietly(takeMessages));
    });
    report(context);
    if (context.mode !== "tui") return;
    // Every extension is handed this one object, so their dialogs all come through here.
    const ui = context.ui;
    const { select, confirm, input } = ui;
    const value = (response: Response): string | undefined => response.value;
    ui.select = (title, options, more) =>
      race({ method: "select", title, options }, more, (all) => select(title, options, all), value);
    ui.input = (title, placeholder, more) =>
      race({ method: "input", title }, more, (all) => input(title, placeholder, all), value);
    ui.confirm = (title, message, more) =>
      race(
        { method: "confirm", title, message },
        more,
        (all) => confirm(title, message, all),
        (response) => response.confirmed === true,
      );
  });
  pi.on("agent_start", (_, context) => {
    working = true;
    report(context);
  });
  pi.on("agent_settled", (_, context) => {
    working = false;
    report(context);
  });
  pi.on("ui_prompt_start", (event, context) => {
    prompt = { method: event.kind, title: event.title };
    report(context);
  });
  pi.on("ui_prompt_end", (_, context) => {
    prompt = undefined;
    report(context);
  });
  pi.on("session_shutdown", () => {
    inbox?.close();
    quietly(() => fs.unlinkSync(stateFile));
  });
}

// Nothing that goes wrong here may disturb the session.
function quietly(work: () => void): void {
  try {
    work();
  } catch {}
}
