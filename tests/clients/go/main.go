// The Go driver: see ../driver.py.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"minrisk.invalid/minrisk"
	"minrisk.invalid/minrisk/minriskv1"
)

type call struct {
	Call    string
	Request struct {
		minrisk.Query
		Losses json.RawMessage
	}
	Rows []minrisk.Row
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func marshalAll[M proto.Message](messages []M, err error) (responses []json.RawMessage, _ error) {
	for _, message := range messages {
		responses = append(responses, must(protojson.Marshal(message)))
	}
	return responses, err
}

func marshalMessage[M proto.Message](message M, err error) ([]json.RawMessage, error) {
	return marshalAll([]M{message}, err)
}

func copyModel(ctx context.Context, client *minrisk.Client, model string) (proto.Message, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	registry := minriskv1.NewRegistryServiceClient(client.Conn())
	exportStream := must(registry.ExportModel(ctx, &minriskv1.ExportModelRequest{Model: model}))
	importStream := must(registry.ImportModel(ctx))
	for {
		chunk, err := exportStream.Recv()
		if err == io.EOF {
			imported, err := importStream.CloseAndRecv()
			return imported.GetVersion(), err
		}
		if err == nil {
			err = importStream.Send(&minriskv1.ImportModelRequest{Model: "copy", Json: chunk.Json})
		}
		if err != nil {
			return nil, err
		}
	}
}

func executeCall(client *minrisk.Client, c call) ([]json.RawMessage, error) {
	ctx, query := context.Background(), c.Request.Query
	if c.Request.Losses != nil {
		query.Losses = &minriskv1.Policy{}
		must(0, protojson.Unmarshal(c.Request.Losses, query.Losses))
	}
	switch c.Call {
	case "predict":
		return marshalMessage(client.Predict(ctx, query, c.Rows[0]))
	case "decide":
		return marshalMessage(client.Decide(ctx, query, c.Rows[0]))
	case "predictBatch":
		return marshalAll(client.PredictBatch(ctx, query, c.Rows))
	case "decideBatch":
		return marshalAll(client.DecideBatch(ctx, query, c.Rows))
	default:
		return marshalMessage(copyModel(ctx, client, query.Model))
	}
}

func main() {
	options := minrisk.FromEnvironment()
	options.Timeout = must(time.ParseDuration(os.Args[1] + "ms"))
	client := must(minrisk.NewClient(options))
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for in.More() {
		var c call
		must(0, in.Decode(&c))
		responses, err := executeCall(client, c)
		result := map[string]any{"responses": responses}
		if failure, ok := errors.AsType[*minrisk.Error](err); ok {
			cells := []string{}
			for _, cell := range failure.Cells {
				cells = append(cells, cell.Field)
			}
			result = map[string]any{"error": map[string]any{
				"code": failure.Code, "message": failure.Message, "cells": cells}}
		} else {
			must(0, err)
		}
		must(0, out.Encode(result))
	}
}
