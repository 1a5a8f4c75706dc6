export { status as Code } from "@grpc/grpc-js";
export { Client, type PredictQuery, type Query } from "./client.js";
export type { CallOptions } from "./connection.js";
export { type BadCell, MinriskError } from "./error.js";
export { type DecideResponse, Flag, type PredictResponse } from "./gen/minrisk/v1/inference_pb.js";
export type { Options } from "./options.js";
export { type Row, toStruct, toTable, type Value } from "./rows.js";
