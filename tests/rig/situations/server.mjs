// The least MCP server, in node as most are. Its one tool, `linger`, never returns.
import { createInterface } from "node:readline";

const tools = [{ name: "linger", description: "Takes for ever.", inputSchema: { type: "object", properties: {} } }];
const serverInfo = { name: "least", version: "0" };

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined || method === "tools/call") continue;
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo },
    "tools/list": { tools },
  }[method];
  const reply = result ? { result } : { error: { code: -32601, message: "no such method" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
}
