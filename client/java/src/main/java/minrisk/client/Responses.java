package minrisk.client;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import minrisk.v1.Column;
import minrisk.v1.DecideBatchResponse;
import minrisk.v1.DecideResponse;
import minrisk.v1.PredictBatchResponse;
import minrisk.v1.PredictResponse;

/** Converts a columnar batch response to one single-call response per row. */
final class Responses {
  private Responses() {}

  static List<PredictResponse> splitPredictions(PredictBatchResponse batch) {
    return IntStream.range(0, batch.getFlagsCount()).mapToObj(i -> toPrediction(batch, i)).toList();
  }

  static List<DecideResponse> splitDecisions(DecideBatchResponse batch) {
    return IntStream.range(0, batch.getFlagsCount()).mapToObj(i -> toDecision(batch, i)).toList();
  }

  private static PredictResponse toPrediction(PredictBatchResponse batch, int row) {
    var response =
        PredictResponse.newBuilder()
            .putAllPosterior(getRowNumbers(batch.getPosteriorList(), row))
            .addAllFlagsValue(decodeFlags(batch.getFlags(row)))
            .setModelVersion(batch.getModelVersion());
    if (batch.getScoresCount() > 0) {
      response.setScore(batch.getScores(row));
    }
    if (batch.getNoveltiesCount() > 0) {
      response.setNovelty(batch.getNovelties(row));
    }
    return response.build();
  }

  private static DecideResponse toDecision(DecideBatchResponse batch, int row) {
    var response =
        DecideResponse.newBuilder()
            .setAction(batch.getActions().getDictionary(batch.getActions().getCodes(row)))
            .putAllRisks(getRowNumbers(batch.getRisksList(), row))
            .putAllPosterior(getRowNumbers(batch.getPosteriorList(), row))
            .addAllFlagsValue(decodeFlags(batch.getFlags(row)))
            .setModelVersion(batch.getModelVersion())
            .setPolicyRevision(batch.getPolicyRevision());
    if (batch.getScoresCount() > 0) {
      response.setScore(batch.getScores(row));
    }
    if (batch.getNoveltiesCount() > 0) {
      response.setNovelty(batch.getNovelties(row));
    }
    if (batch.getReasonsCount() > 0) {
      response.addAllReasons(batch.getReasons(row).getReasonsList());
    }
    if (batch.getDecisionIdsCount() > 0) {
      response.setDecisionId(batch.getDecisionIds(row));
    }
    for (var advice : batch.getAdviceList()) {
      response
          .addAdviceBuilder()
          .setSource(advice.getSource())
          .setValue(advice.getValues(row))
          .setPrice(advice.getPrice())
          .setBuy(advice.getBuy(row));
    }
    return response.build();
  }

  private static Map<String, Double> getRowNumbers(List<Column> columns, int row) {
    var numbers = new HashMap<String, Double>();
    columns.forEach(column -> numbers.put(column.getName(), column.getNumbers().getValues(row)));
    return numbers;
  }

  private static List<Integer> decodeFlags(int bits) {
    var flags = new ArrayList<Integer>();
    for (int remaining = bits; remaining != 0; remaining &= remaining - 1) {
      flags.add(Integer.lowestOneBit(remaining));
    }
    return flags;
  }
}
