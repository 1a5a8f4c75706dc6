import { randomUUID } from "node:crypto";
import type { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import type { DescMessage, DescMethod, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { Client as GrpcClient, Metadata, type ServiceError } from "@grpc/grpc-js";
import { fromGrpcError } from "./error.js";
import serviceConfig from "./gen/service_config.json" with { type: "json" };
import { applyDefaults, getServerNameOptions, loadCredentials, type Options } from "./options.js";

const MAX_MESSAGE_BYTES = 64 << 20;
// The keepalive interval and timeout. Their sum is below the default deadline, so a call to an
// unresponsive replica is retried in time.
const KEEPALIVE_MS = 10_000;

export interface CallOptions {
  /** The call's deadline. By default the client's for a unary call, and none for a stream. */
  timeoutMs?: number;
  /** Cancels the call. */
  signal?: AbortSignal;
}

/** A method of a generated service, such as `RegistryService.method.listModels`. */
type Method<I extends DescMessage, O extends DescMessage> = DescMethod & { input: I; output: O };

/** The timestamp prefix keeps a decision log's index compact. */
function generateRequestId(): string {
  return `${Date.now().toString(16).padStart(12, "0")}-${randomUUID()}`;
}

/** Returns the path and codecs of `method`. A request is encoded once, so retries share its id. */
function getCallArguments<I extends DescMessage, O extends DescMessage>(method: Method<I, O>) {
  const encodeRequest = (init: MessageInitShape<I>) => {
    const request = create<I>(method.input, init);
    const lacksId = "requestId" in request && !request.requestId;
    const requestWithId = lacksId ? { ...request, requestId: generateRequestId() } : request;
    return Buffer.from(toBinary<I>(method.input, requestWithId));
  };
  const decodeResponse = (bytes: Buffer) => fromBinary<O>(method.output, bytes);
  return [`/${method.parent.typeName}/${method.name}`, encodeRequest, decodeResponse] as const;
}

/** Makes any call of the API, with the token, a deadline and idempotent retries. */
export class Connection {
  readonly #grpc: GrpcClient;
  readonly #headers = new Metadata();
  readonly #timeoutMs: number;

  /** Connects at the first call, and again whenever the connection is lost. */
  constructor(init: Options = {}) {
    const options = applyDefaults(init);
    // gRPC's error message would contain the secret.
    if (/[^ -~]/.test(options.token)) throw new TypeError("the token is not printable ASCII");
    if (options.token) this.#headers.set("authorization", `Bearer ${options.token}`);
    this.#timeoutMs = options.timeoutMs;
    this.#grpc = new GrpcClient(`dns:///${options.server}`, loadCredentials(options), {
      ...getServerNameOptions(options.server),
      "grpc.service_config": JSON.stringify(serviceConfig),
      "grpc.service_config_disable_resolution": 1,
      "grpc.initial_reconnect_backoff_ms": 100,
      "grpc.max_reconnect_backoff_ms": 1000,
      "grpc.max_receive_message_length": MAX_MESSAGE_BYTES,
      "grpc.max_send_message_length": MAX_MESSAGE_BYTES,
      "grpc.per_rpc_retry_buffer_size": MAX_MESSAGE_BYTES,
      "grpc.retry_buffer_size": MAX_MESSAGE_BYTES,
      "grpc.keepalive_time_ms": KEEPALIVE_MS,
      "grpc.keepalive_timeout_ms": KEEPALIVE_MS,
      "grpc.keepalive_permit_without_calls": 1,
      // Ignores https_proxy, so that applicant data is never sent through a proxy.
      "grpc.enable_http_proxy": 0,
    });
  }

  close(): void {
    this.#grpc.close();
  }

  /** Makes a unary call. Rejects with a `MinriskError`. */
  async call<I extends DescMessage, O extends DescMessage>(
    method: Method<I, O> & { methodKind: "unary" },
    request: MessageInitShape<I>,
    { timeoutMs = this.#timeoutMs, signal }: CallOptions = {},
  ): Promise<MessageShape<O>> {
    signal?.throwIfAborted();
    return new Promise((resolve, reject) => {
      const call = this.#grpc.makeUnaryRequest(
        ...getCallArguments<I, O>(method),
        request,
        this.#headers,
        { deadline: Date.now() + timeoutMs },
        (error, response) => {
          signal?.removeEventListener("abort", cancelCall);
          if (error) reject(fromGrpcError(error));
          else resolve(response as MessageShape<O>);
        },
      );
      const cancelCall = () => call.cancel();
      signal?.addEventListener("abort", cancelCall);
    });
  }

  /**
   * Makes a call that streams in either or both directions: sends `requests` and yields responses.
   * If `requests` throws, the call is cancelled, so the server discards the partial upload.
   */
  async *stream<I extends DescMessage, O extends DescMessage>(
    method: Method<I, O>,
    requests: Iterable<MessageInitShape<I>> | AsyncIterable<MessageInitShape<I>>,
    { timeoutMs = Infinity, signal }: CallOptions = {},
  ): AsyncGenerator<MessageShape<O>> {
    signal?.throwIfAborted();
    const callOptions = { deadline: Date.now() + timeoutMs };
    const call = this.#grpc.makeBidiStreamRequest(
      ...getCallArguments<I, O>(method),
      this.#headers,
      callOptions,
    );
    const cancelCall = () => call.cancel();
    signal?.addEventListener("abort", cancelCall);
    // A failure to send destroys the call with that error, which the loop below then throws.
    pipeline(requests, call as Writable).catch(cancelCall);
    try {
      yield* call as AsyncIterable<MessageShape<O>>;
    } catch (error) {
      throw error instanceof Error && "metadata" in error
        ? fromGrpcError(error as ServiceError)
        : error;
    } finally {
      signal?.removeEventListener("abort", cancelCall);
      cancelCall();
    }
  }
}
