// The TypeScript driver: see ../driver.py.
import { createInterface } from "node:readline";
import { Client, Flag, MinriskError, type Query, type Row } from "minrisk";
import { RegistryService } from "minrisk/v1/registry_pb";

interface Call {
  call: "predict" | "decide" | "predictBatch" | "decideBatch" | "copyModel";
  request: Query;
  rows: Row[];
}

const client = new Client({ timeoutMs: Number(process.argv[2]) });

async function copyModel(model: string) {
  const { exportModel, importModel } = RegistryService.method;
  async function* readChunks() {
    for await (const { json } of client.stream(exportModel, [{ model }])) {
      yield { model: "copy", json };
    }
  }
  const versions = [];
  for await (const { version } of client.stream(importModel, readChunks())) {
    versions.push({ number: version?.number });
  }
  return versions;
}

async function executeCall({ call, request, rows }: Call) {
  if (call === "copyModel") return copyModel(request.model);
  const responses =
    call === "predict" || call === "decide"
      ? [await client[call](request, rows[0])]
      : await client[call](request, rows);
  return responses.map((it) => ({ ...it, flags: it.flags.map((flag) => `FLAG_${Flag[flag]}`) }));
}

for await (const line of createInterface({ input: process.stdin })) {
  try {
    console.log(JSON.stringify({ responses: await executeCall(JSON.parse(line)) }));
  } catch (error) {
    if (!(error instanceof MinriskError)) throw error;
    const { code, message, cells } = error;
    console.log(JSON.stringify({ error: { code, message, cells: cells.map((it) => it.field) } }));
  }
}
client.close();
