// A person's own pi extension, loaded with `-e`: a question tool, and a gate on commands that end in "# gated".
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export default function (pi: ExtensionAPI) {
  pi.registerTool({
    name: "ask_person",
    label: "Ask",
    description: "Ask the person to choose one option.",
    parameters: {
      type: "object",
      properties: { question: { type: "string" }, options: { type: "array", items: { type: "string" } } },
      required: ["question", "options"],
    },
    async execute(_id, { question, options }, signal, _update, ctx) {
      const choice = await ctx.ui.select(question, options, { signal });
      return { content: [{ type: "text", text: choice ?? "No answer." }], details: {} };
    },
  });

  pi.on("tool_call", async ({ toolName, input }, ctx) => {
    const gated = toolName === "bash" && input.command.endsWith("# gated");
    if (gated && !(await ctx.ui.confirm("Run this?", input.command, { signal: ctx.signal }))) {
      return { block: true, reason: "The person said no." };
    }
  });
}
