package minrisk

import "minrisk.invalid/minrisk/minriskv1"

// A batch response is columnar. These functions convert it to one single-call response per row.

func splitPredictions(batch *minriskv1.PredictBatchResponse) []*minriskv1.PredictResponse {
	responses := make([]*minriskv1.PredictResponse, len(batch.Flags))
	for row := range responses {
		responses[row] = &minriskv1.PredictResponse{
			Posterior:    getRowNumbers(batch.Posterior, row),
			Flags:        decodeFlags(batch.Flags[row]),
			ModelVersion: batch.ModelVersion,
			Score:        getOptionalValue(batch.Scores, row),
			Novelty:      getOptionalValue(batch.Novelties, row),
		}
	}
	return responses
}

func splitDecisions(batch *minriskv1.DecideBatchResponse) []*minriskv1.DecideResponse {
	responses := make([]*minriskv1.DecideResponse, len(batch.Flags))
	for row := range responses {
		response := &minriskv1.DecideResponse{
			Action:         batch.Actions.Dictionary[batch.Actions.Codes[row]],
			Risks:          getRowNumbers(batch.Risks, row),
			Posterior:      getRowNumbers(batch.Posterior, row),
			Flags:          decodeFlags(batch.Flags[row]),
			ModelVersion:   batch.ModelVersion,
			PolicyRevision: batch.PolicyRevision,
			Score:          getOptionalValue(batch.Scores, row),
			Novelty:        getOptionalValue(batch.Novelties, row),
		}
		if len(batch.Reasons) > 0 {
			response.Reasons = batch.Reasons[row].Reasons
		}
		if len(batch.DecisionIds) > 0 {
			response.DecisionId = batch.DecisionIds[row]
		}
		for _, advice := range batch.Advice {
			response.Advice = append(response.Advice, &minriskv1.Advice{
				Source: advice.Source, Value: advice.Values[row],
				Price: advice.Price, Buy: advice.Buy[row],
			})
		}
		responses[row] = response
	}
	return responses
}

func getRowNumbers(columns []*minriskv1.Column, row int) map[string]float64 {
	numbers := make(map[string]float64, len(columns))
	for _, column := range columns {
		numbers[column.Name] = column.GetNumbers().Values[row]
	}
	return numbers
}

func getOptionalValue(values []float64, row int) *float64 {
	if len(values) == 0 {
		return nil
	}
	return &values[row]
}

func decodeFlags(bits uint32) (flags []minriskv1.Flag) {
	for ; bits != 0; bits &= bits - 1 {
		flags = append(flags, minriskv1.Flag(bits&-bits))
	}
	return flags
}
