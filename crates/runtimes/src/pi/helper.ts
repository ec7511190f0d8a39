// What turnminder adds to a pi helper: a question tool, a gate before every tool, and a way to end one command.
// It decides nothing itself. Each request goes to the keeper as a dialog whose title is JSON.
import { createBashToolDefinition, type ExtensionAPI, type ExtensionContext } from "@earendil-works/pi-coding-agent";

const PREFIX = "turnminder:";

function askKeeper(context: ExtensionContext, request: object, signal?: AbortSignal): Promise<string | undefined> {
  return context.ui.input(PREFIX + JSON.stringify(request), undefined, { signal });
}

export default function (pi: ExtensionAPI): void {
  pi.registerMcpServer("turnminder", {
    command: process.env.TURNMINDER_PROGRAM ?? "turnminder",
    args: ["mcp"],
    exposure: "direct",
  });

  pi.registerTool({
    name: "ask_person",
    label: "Ask",
    description: "Ask the person a question and wait for the answer. Offer options where there are some.",
    parameters: {
      type: "object",
      properties: {
        question: { type: "string" },
        options: { type: "array", items: { type: "string" } },
        multiple: { type: "boolean", description: "Whether several options may be chosen" },
      },
      required: ["question"],
    },
    async execute(_id, input, signal, _update, context) {
      const answer = await askKeeper(context, { question: input }, signal);
      return { content: [{ type: "text", text: answer ?? "No answer." }], details: {} };
    },
  });

  pi.on("tool_call", async ({ toolName, input }, context) => {
    const verdict = await askKeeper(context, { tool: toolName, input }, context.signal);
    return verdict === "allow" ? undefined : { block: true, reason: verdict ?? "The turn was stopped." };
  });

  const running = new Map<string, AbortController>();
  pi.registerTool({
    ...createBashToolDefinition(process.cwd()),
    async execute(id, input, signal, update, context) {
      const { shellPath, shellCommandPrefix } = pi.getSettings();
      const bash = createBashToolDefinition(process.cwd(), {
        shellPath,
        commandPrefix: shellCommandPrefix,
        spawnHook: (spawn) => ({ ...spawn, env: { ...spawn.env, TURNMINDER_CALL: id } }),
      });
      const own = new AbortController();
      running.set(id, own);
      context.ui.notify(PREFIX + JSON.stringify({ started: id, input }), "info");
      try {
        return await bash.execute(
          id,
          input,
          AbortSignal.any([own.signal, ...(signal ? [signal] : [])]),
          update,
          context,
        );
      } catch (error) {
        throw own.signal.aborted ? new Error(`${(error as Error).message}\n${own.signal.reason}`) : error;
      } finally {
        running.delete(id);
      }
    },
  });

  pi.registerCommand("turnminder-end", {
    handler: async (json) => {
      const { id, why }: { id: string; why: string } = JSON.parse(json);
      running.get(id)?.abort(why);
    },
  });
  // A message that is sent this way is never read as a command, a skill or a template.
  pi.registerCommand("turnminder-say", {
    handler: async (json) => pi.sendUserMessage(JSON.parse(json), { deliverAs: "steer" }),
  });
}
