// Calls a desktop with the TypeScript SDK's default settings, and prints what came back as JSON.
//   node typescript_sdk.mjs TOOLS_FOLDER sdk|client SERVER_CONFIG
import { createRequire } from "node:module";

const [folder, name, config] = process.argv.slice(2);
const require = createRequire(`${folder}/`);
const parts = name === "sdk" ? ["sdk/client/index.js", "sdk/client/streamableHttp.js", "sdk/client/stdio.js"] : ["client"];
const sdk = Object.assign({}, ...parts.map((part) => require(`@modelcontextprotocol/${part}`)));
const server = JSON.parse(config);
const client = new sdk.Client({ name: "test", version: "1" }, server.options);
await client.connect(
  server.url
    ? new sdk.StreamableHTTPClientTransport(new URL(server.url), { requestInit: { headers: server.headers } })
    : new sdk.StdioClientTransport(server),
);

async function call(tool, args, options) {
  const request = { name: tool, arguments: args };
  const result = await (name === "sdk" ? client.callTool(request, undefined, options) : client.callTool(request, options));
  return { text: result.content[0].text, types: result.content.map(({ type }) => type), isError: result.isError };
}

const { tools } = await client.listTools(); // From now on the SDK holds results to their schemas.
const screenshot = await call("computer_screenshot", {});
const refusals = await Promise.all(tools.map((tool) => call(tool.name, { no_such_argument: 1 })));
const progress = [];
const [longest, reported] = await Promise.all([
  call("computer_wait", { ms: 60000, screenshot: true }),
  call("computer_wait", { ms: 30000 }, { timeout: 20000, resetTimeoutOnProgress: true, onprogress: (p) => progress.push(p.progress) }),
]);
console.log(JSON.stringify({ screenshot, refusals, longest, reported, progress }));
await client.close();
