// Plays a list of tool calls against `turnminder mcp` through the official SDK's client, and prints what came back.
import { readFileSync } from "node:fs";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const client = new Client({ name: "test", version: "0" });
await client.connect(new StdioClientTransport({ command: "turnminder", args: ["mcp"], env: process.env }));
const { tools } = await client.listTools();
const results = [];
for (const [name, input] of JSON.parse(readFileSync(0, "utf8"))) {
  const { content, isError } = await client.callTool({ name, arguments: input });
  results.push({ name, text: content[0].text, failed: isError === true });
}
await client.close();
console.log(JSON.stringify({ tools, results }));
