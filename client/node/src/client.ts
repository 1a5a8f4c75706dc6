import { fromJson } from "@bufbuild/protobuf";
import { splitDecisions, splitPredictions } from "./responses.js";
import { type CallOptions, Connection } from "./connection.js";
import type { DecideResponse, PredictResponse } from "./gen/minrisk/v1/inference_pb.js";
import { InferenceService } from "./gen/minrisk/v1/inference_pb.js";
import { type PolicyJson, PolicySchema } from "./gen/minrisk/v1/policy_pb.js";
import { type Row, toStruct, toTable } from "./rows.js";

/** A prediction request without its rows. `PredictRequest` describes each field. */
export interface PredictQuery {
  model: string;
  priors?: Record<string, number>;
}

/** A decision request without its rows. `DecideRequest` describes each field. */
export interface Query extends PredictQuery {
  policy?: string;
  /** An inline policy, in the format of a policy file. If set, overrides `policy`. */
  losses?: PolicyJson;
  withReasons?: boolean;
  unfetched?: string[];
  /** By default a random id is generated. */
  requestId?: string;
  unmonitored?: boolean;
}

const { method } = InferenceService;

function toRequestFields({ policy, losses, ...rest }: Query) {
  if (losses) {
    return { ...rest, rule: { case: "losses", value: fromJson(PolicySchema, losses) } } as const;
  }
  return policy ? ({ ...rest, rule: { case: "policy", value: policy } } as const) : rest;
}

/** A connection to a server that predicts and decides on plain objects. Reuse one instance. */
export class Client extends Connection {
  /** Returns each class's posterior probability for one row. */
  async predict(query: PredictQuery, row: Row, options?: CallOptions): Promise<PredictResponse> {
    return this.call(method.predict, { ...query, row: toStruct(row) }, options);
  }

  /** Returns one prediction per row. One invalid cell fails the batch. */
  async predictBatch(
    query: PredictQuery,
    rows: readonly Row[],
    options?: CallOptions,
  ): Promise<PredictResponse[]> {
    if (rows.length === 0) return [];
    const request = { ...query, rows: toTable(rows) };
    return splitPredictions(await this.call(method.predictBatch, request, options));
  }

  /** Returns the action of minimum expected loss for one row. */
  async decide(query: Query, row: Row, options?: CallOptions): Promise<DecideResponse> {
    return this.call(method.decide, { ...toRequestFields(query), row: toStruct(row) }, options);
  }

  /** Returns one decision per row. One invalid cell fails the batch. */
  async decideBatch(
    query: Query,
    rows: readonly Row[],
    options?: CallOptions,
  ): Promise<DecideResponse[]> {
    if (rows.length === 0) return [];
    const request = { ...toRequestFields(query), rows: toTable(rows) };
    return splitDecisions(await this.call(method.decideBatch, request, options));
  }
}
