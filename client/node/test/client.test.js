import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { test } from "node:test";
import { Client, Code, toStruct, toTable } from "minrisk";
import { RegistryService } from "minrisk/v1/registry_pb";
import { loadCredentials } from "../dist/options.js";

test("values are encoded losslessly", () => {
  assert.deepEqual(toStruct({ id: 2n ** 53n + 1n, owner: true, ratio: 0.1, score: null }), {
    id: "9007199254740993",
    owner: "true",
    ratio: 0.1,
    score: null,
  });
});

test("an unsupported value is rejected with its field path", () => {
  const values = [NaN, Infinity, undefined, new Date(0), [1], "\ud800"];
  for (const row of [{}, ...values.map((x) => ({ x }))]) {
    assert.throws(
      () => toTable([{ x: 1 }, row]),
      (error) => error.code === Code.INVALID_ARGUMENT && error.cells[0].field === "rows[1].x",
    );
  }
});

test("only loopback is plaintext by default", () => {
  const usesTls = (server, plaintext) => loadCredentials({ server, plaintext })._isSecure();
  for (const host of ["127.0.0.2", "[::1]", "localhost"]) assert.ok(!usesTls(`${host}:1`));
  for (const host of ["risk.invalid", "127.0.0.1.invalid", "192.0.2.1"]) {
    assert.ok(usesTls(`${host}:1`));
  }
  assert.ok(!usesTls("risk.invalid:1", true));
});

test("an invalid token is rejected without being leaked", () => {
  assert.throws(() => new Client({ token: "sec\nret" }), {
    message: "the token is not printable ASCII",
  });
});

test("a signal cancels a call and a stream", async (t) => {
  const unresponsiveServer = createServer((socket) => t.after(() => socket.destroy())).listen(
    0,
    "127.0.0.1",
  );
  await once(unresponsiveServer, "listening");
  const client = new Client({
    server: `127.0.0.1:${unresponsiveServer.address().port}`,
    plaintext: true,
  });
  t.after(() => [client, unresponsiveServer].forEach((it) => it.close()));

  const options = { signal: AbortSignal.timeout(50) };
  const calls = [
    client.predict({ model: "credit" }, {}, options),
    client.stream(RegistryService.method.exportModel, [{ model: "credit" }], options).next(),
  ];
  await Promise.all(calls.map((call) => assert.rejects(call, { code: Code.CANCELLED })));
});
