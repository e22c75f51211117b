/** What a user's program does. A test runs one function, and judges what it returns. */

import { Client, type ClientOptions, CodedError, fromBase64, toBase64 } from "deskspec-client";
import * as lamp from "./lamp/src/index.js";
import * as odd from "./odd/src/index.js";

async function refusal(call: Promise<unknown>) {
  try {
    return { accepted: await call };
  } catch (error) {
    if (!(error instanceof CodedError || error instanceof lamp.CodedError)) throw error;
    return { ...error, message: error.message };
  }
}

export async function click(url: string, token: string) {
  const { computer } = new Client(url, { token });
  const { image, width, height } = await computer.screenshot();
  const { applied } = await computer.click({ x: 321, y: 234, button: "right" });
  const png = image && toBase64(new Uint8Array(await new Blob([image.data]).arrayBuffer()));
  return { png, mimeType: image?.mimeType, size: [width, height], applied };
}

export async function copyFile(url: string, token: string) {
  const { core, computerExec } = new Client(url, { token });
  const bytes = Uint8Array.from({ length: 20_000 }, (_, index) => index);
  const metadata = { "urn:agentenv:data-objects/v1": { path: "in.bin" } };
  await core.dataAdd({ parts: [{ kind: "file", file: { bytes: toBase64(bytes) }, metadata }] });
  const { stdout } = await computerExec.run({ argv: ["cp", "-v", "in.bin", "out.bin"], request_id: "copy" });
  const [part] = (await core.dataGet({ paths: ["out.bin"] })).parts;
  return { stdout, bytes: part?.kind === "file" && "bytes" in part.file ? [...fromBase64(part.file.bytes)] : null };
}

export async function refusals(url: string, token: string, agentToken: string) {
  const client = new Client(url, { token });
  await client.computer.screenshot();
  const outside = client.computer.click({ x: 99_999, y: 0 });
  return {
    recognised: await outside.catch((error) => [CodedError.is(error, "out_of_bounds"), CodedError.is(error, "timeout")]),
    tool: await refusal(outside),
    nan: await refusal(client.computer.click({ x: NaN, y: NaN })),
    method: await refusal(client.computerExec.run({ argv: [], request_id: "none" })),
    rpc: await refusal(client.core.dataAdd({ parts: [] })),
    absent: await refusal(client.browser.record()),
    noToken: await refusal(new Client(url).computer.screenshot()),
    agent: await refusal(new Client(url, { token: agentToken }).core.dataGet()),
  };
}

export async function useLamp(url: string, token: string) {
  const client = new lamp.Client(`${url}/`, { token, role: "reader" });
  const request = { level: 3, label: "a&b=ü +", dim: true, spot: [1, 2.5] };
  const app = client.app("porch");
  return {
    names: [(await client.card()).name, (await app.card()).name],
    echoes: [await app.lamp.get(request), await app.lamp.adjust(request), await app.lamp.set(request)],
    burnt: await refusal(app.lamp.set({ label: "burn" })),
  };
}

export async function abort(url: string, token: string) {
  const controller = new AbortController();
  // The test closes stdin once the server holds the call.
  (globalThis as any).process.stdin.resume().on("end", () => controller.abort("no longer wanted"));
  return new lamp.Client(url, { token }).lamp.hold({}, { signal: controller.signal }).catch((reason) => reason);
}

export async function callTool(url: string, times: number) {
  const client = new lamp.Client(url);
  const results = [];
  while (results.length < times) results.push(await refusal(client.lamp.adjust({ label: "ü" })));
  return results;
}

export async function bodiesSent() {
  const bodies: unknown[] = [];
  const fetch: ClientOptions["fetch"] = async (_, { body }) => {
    bodies.push(body);
    return new Response("{}");
  };
  const { transport } = new Client("http://127.0.0.1", { fetch });
  await transport.method("POST", "/amend", { kept: null, dropped: undefined });
  return bodies;
}

export function constants() {
  return [odd.app_.TRICKY, odd.app_.NOTHING];
}
