// A server for protocol 2026-07-28 alone, on the official TypeScript SDK.
// It serves stdio, or HTTP on the port that is its argument.
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, ResourceTemplate, acceptedContent, createMcpHandler, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const stockURI = "pantry://stock";
const stock = {};
const say = (text) => ({ content: [{ type: "text", text }] });

function pantry(announce) {
  const server = new McpServer({ name: "pantry", version: "1.0.0" }, { capabilities: { resources: { subscribe: true } } });

  server.registerTool(
    "store",
    {
      description: "Puts something on a shelf.",
      inputSchema: z.object({
        item: z.string(),
        count: z.number().int(),
        // The SDK's server refuses a call over HTTP that lacks this header.
        shelf: z.string().meta({ "x-mcp-header": "Shelf" }),
        note: z.string().nullable().optional(),
      }),
    },
    async ({ item, count }) => {
      stock[item] = (stock[item] ?? 0) + count;
      await announce(server);
      return { ...say("stored"), structuredContent: { item, count: stock[item] } };
    },
  );

  server.registerTool("clear", { description: "Empties the pantry, after asking.", inputSchema: z.object({}) }, async (_, ctx) => {
    const requestedSchema = z.object({ sure: z.boolean() });
    if (!ctx.mcpReq.inputResponses) {
      return inputRequired({ inputRequests: { confirm: inputRequired.elicit({ message: "Throw it all out?", requestedSchema }) } });
    }
    if (!acceptedContent(ctx.mcpReq.inputResponses, "confirm", requestedSchema)?.sure) {
      return say("kept");
    }
    Object.keys(stock).forEach((item) => delete stock[item]);
    return say("cleared");
  });

  server.registerResource("stock", stockURI, { mimeType: "application/json" }, (uri) => ({
    contents: [{ uri: uri.href, text: JSON.stringify(stock) }],
  }));
  server.registerResource("item", new ResourceTemplate("pantry://items/{item}", { list: undefined }), {}, (uri, { item }) => ({
    contents: [{ uri: uri.href, text: `${stock[item] ?? 0} of ${item}` }],
  }));
  server.registerPrompt("recipe", { description: "Asks for a recipe.", argsSchema: z.object({ item: z.string() }) }, ({ item }) => ({
    messages: [{ role: "user", content: { type: "text", text: `Cook something with ${item}.` } }],
  }));
  return server;
}

const port = process.argv[2];
if (port) {
  const handler = createMcpHandler(() => pantry(() => handler.notify.resourceUpdated(stockURI)), { legacy: "reject" });
  createServer(toNodeHandler(handler)).listen(port, "127.0.0.1", () => console.error(`listening on port ${port}`));
} else {
  console.error("listening on stdio");
  serveStdio(() => pantry(({ server }) => server.sendResourceUpdated({ uri: stockURI })), { legacy: "reject" });
}
