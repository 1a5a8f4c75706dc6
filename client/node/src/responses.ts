// A batch response is columnar. These functions convert it to one single-call response per row.

import { create } from "@bufbuild/protobuf";
import * as v1 from "./gen/minrisk/v1/inference_pb.js";
import type { Column, Numbers, Texts } from "./gen/minrisk/v1/table_pb.js";

const FLAGS = v1.FlagSchema.values.map((flag) => flag.number);

function getRowNumbers(columns: Column[], row: number): Record<string, number> {
  return Object.fromEntries(
    columns.map(({ name, cells }) => [name, (cells.value as Numbers).values[row]]),
  );
}

function getPredictionFields(batch: v1.PredictBatchResponse | v1.DecideBatchResponse, row: number) {
  return {
    posterior: getRowNumbers(batch.posterior, row),
    flags: FLAGS.filter((flag) => batch.flags[row] & flag),
    modelVersion: batch.modelVersion,
    score: batch.scores.at(row),
    novelty: batch.novelties.at(row),
  };
}

export function splitPredictions(batch: v1.PredictBatchResponse): v1.PredictResponse[] {
  return batch.flags.map((_, row) =>
    create(v1.PredictResponseSchema, getPredictionFields(batch, row)),
  );
}

export function splitDecisions(batch: v1.DecideBatchResponse): v1.DecideResponse[] {
  const { dictionary, codes } = batch.actions as Texts;
  return codes.map((code, row) =>
    create(v1.DecideResponseSchema, {
      ...getPredictionFields(batch, row),
      action: dictionary[code],
      risks: getRowNumbers(batch.risks, row),
      policyRevision: batch.policyRevision,
      reasons: batch.reasons.at(row)?.reasons,
      advice: batch.advice.map(({ source, price, values, buy }) => ({
        source,
        price,
        value: values[row],
        buy: buy[row],
      })),
      decisionId: batch.decisionIds.at(row),
    }),
  );
}
