import { readFileSync } from "node:fs";
import { BlockList, isIP, isIPv6 } from "node:net";
import { checkServerIdentity } from "node:tls";
import { ChannelCredentials, type ChannelOptions } from "@grpc/grpc-js";

/**
 * The server address and connection settings. Each except `timeoutMs` defaults to its environment
 * variable, such as MINRISK_SERVER.
 *
 * A client uses TLS unless `plaintext` is set, or the host is loopback and neither `ca` nor `cert`
 * is given. By default, a token is therefore never sent unencrypted.
 */
export interface Options {
  /** HOST:PORT. By default 127.0.0.1:50051. */
  server?: string;
  /** The token's secret, if the server requires one. */
  token?: string;
  /** A PEM file of trusted CA certificates, which replace Node's. */
  ca?: string;
  /** A PEM file that identifies this client, for mutual TLS. */
  cert?: string;
  /** The PEM file of that certificate's private key. */
  key?: string;
  /** Disables TLS for any host. */
  plaintext?: boolean;
  /** The timeout of a unary call that sets no deadline. By default 30 s. */
  timeoutMs?: number;
}

export function applyDefaults(options: Options): Required<Options> {
  const { env } = process;
  return {
    server: options.server || env.MINRISK_SERVER || "127.0.0.1:50051",
    token: (options.token ?? env.MINRISK_TOKEN ?? "").trim(),
    ca: options.ca ?? env.MINRISK_CA ?? "",
    cert: options.cert ?? env.MINRISK_CERT ?? "",
    key: options.key ?? env.MINRISK_KEY ?? "",
    plaintext: options.plaintext ?? /^(1|true|yes|on)$/i.test(env.MINRISK_PLAINTEXT ?? ""),
    timeoutMs: options.timeoutMs ?? 30_000,
  };
}

function isLoopback(host: string): boolean {
  const loopback = new BlockList();
  loopback.addSubnet("127.0.0.0", 8);
  loopback.addAddress("::1", "ipv6");
  return host.toLowerCase() === "localhost" || loopback.check(host, isIPv6(host) ? "ipv6" : "ipv4");
}

function parseHost(server: string): string {
  const host = /^\[?([^/]+?)\]?:\d+$/.exec(server)?.[1];
  if (!host) throw new TypeError(`the server "${server}" is not HOST:PORT`);
  return host;
}

/**
 * grpc-js sends the host as the TLS server name (SNI), and Node rejects an IP address there, so an
 * IP address gets a placeholder. `loadCredentials` still verifies the certificate for the host.
 */
export function getServerNameOptions(server: string): ChannelOptions {
  return isIP(parseHost(server)) ? { "grpc.ssl_target_name_override": "minrisk.invalid" } : {};
}

export function loadCredentials(options: Required<Options>): ChannelCredentials {
  const { server, ca, cert, key, plaintext } = options;
  const host = parseHost(server);
  if (!cert !== !key) throw new TypeError("mutual TLS needs both a cert and a key");
  if (plaintext || (isLoopback(host) && !ca && !cert)) return ChannelCredentials.createInsecure();
  const readPem = (path: string) => (path ? readFileSync(path) : null);
  return ChannelCredentials.createSsl(readPem(ca), readPem(key), readPem(cert), {
    checkServerIdentity: (_serverName, certificate) => checkServerIdentity(host, certificate),
  });
}
