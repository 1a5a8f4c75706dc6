// Package minrisk is the Go client of a minrisk server.
//
// A [Client] predicts and decides on plain maps. For every other call, pass [Client.Conn] to a
// generated stub:
//
//	registry := minriskv1.NewRegistryServiceClient(client.Conn())
package minrisk

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"

	"minrisk.invalid/minrisk/minriskv1"
)

const maxMessageBytes = 64 << 20

// The keepalive interval and timeout. Their sum is below the default deadline, so a call to an
// unresponsive replica is retried in time.
const keepaliveDuration = 10 * time.Second

//go:embed service_config.json
var serviceConfig string

// A Client is a connection to a server. It is safe for concurrent use. The error of a
// failed call is an [*Error].
type Client struct {
	conn      *grpc.ClientConn
	inference minriskv1.InferenceServiceClient
}

// NewClient returns a client that connects on its first call and reconnects automatically. The
// extra options, such as tracing, are applied after the default dial options.
func NewClient(options Options, extra ...grpc.DialOption) (*Client, error) {
	options.Server = cmp.Or(options.Server, defaultServer)
	transport, err := options.loadTransportCredentials()
	if err != nil {
		return nil, fmt.Errorf("minrisk: %w", err)
	}
	callInterceptor := interceptor{
		token:   strings.TrimSpace(options.Token),
		timeout: cmp.Or(options.Timeout, defaultTimeout),
	}
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 100*time.Millisecond, time.Second
	defaults := []grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithDisableServiceConfig(), // Ignores service configs from DNS.
		grpc.WithDefaultServiceConfig(serviceConfig),
		grpc.WithConnectParams(
			grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 20 * time.Second}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{
			Time: keepaliveDuration, Timeout: keepaliveDuration, PermitWithoutStream: true,
		}),
		// Ignores https_proxy, so that applicant data is never sent through a proxy.
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(
			grpc.MaxCallRecvMsgSize(maxMessageBytes),
			grpc.MaxCallSendMsgSize(maxMessageBytes),
			grpc.MaxRetryRPCBufferSize(maxMessageBytes)),
		grpc.WithChainUnaryInterceptor(callInterceptor.interceptUnary),
		grpc.WithChainStreamInterceptor(callInterceptor.interceptStream),
	}
	conn, err := grpc.NewClient("dns:///"+options.Server, append(defaults, extra...)...)
	if err != nil {
		return nil, fmt.Errorf("minrisk: %w", err)
	}
	return &Client{conn, minriskv1.NewInferenceServiceClient(conn)}, nil
}

// Close closes the connection and cancels in-flight calls.
func (c *Client) Close() error { return c.conn.Close() }

// Conn returns the connection for generated stubs. Their calls use the client's token, deadline,
// retries and error type.
func (c *Client) Conn() grpc.ClientConnInterface { return c.conn }

// A Query is a request without its rows. [minriskv1.DecideRequest] describes each field. A
// prediction uses only Model and Priors.
type Query struct {
	Model       string
	Priors      map[string]float64
	Policy      string
	Losses      *minriskv1.Policy // If set, overrides Policy.
	WithReasons bool
	Unfetched   []string
	RequestID   string // If empty, a random id is generated.
	Unmonitored bool
}

// Predict returns each class's posterior probability for one row.
func (c *Client) Predict(
	ctx context.Context, query Query, row Row,
) (*minriskv1.PredictResponse, error) {
	fields, err := row.Struct()
	if err != nil {
		return nil, err
	}
	return c.inference.Predict(ctx,
		&minriskv1.PredictRequest{Model: query.Model, Row: fields, Priors: query.Priors})
}

// PredictBatch returns one prediction per row. One invalid cell fails the batch.
func (c *Client) PredictBatch(
	ctx context.Context, query Query, rows []Row,
) ([]*minriskv1.PredictResponse, error) {
	table, err := Table(rows)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	batch, err := c.inference.PredictBatch(ctx,
		&minriskv1.PredictBatchRequest{Model: query.Model, Rows: table, Priors: query.Priors})
	if err != nil {
		return nil, err
	}
	return splitPredictions(batch), nil
}

// Decide returns the action of minimum expected loss for one row.
func (c *Client) Decide(
	ctx context.Context, query Query, row Row,
) (*minriskv1.DecideResponse, error) {
	fields, err := row.Struct()
	if err != nil {
		return nil, err
	}
	request := &minriskv1.DecideRequest{
		Model: query.Model, Row: fields, Priors: query.Priors, Unmonitored: query.Unmonitored,
		WithReasons: query.WithReasons, Unfetched: query.Unfetched, RequestId: query.RequestID,
	}
	if query.Losses != nil {
		request.Rule = &minriskv1.DecideRequest_Losses{Losses: query.Losses}
	} else if query.Policy != "" {
		request.Rule = &minriskv1.DecideRequest_Policy{Policy: query.Policy}
	}
	return c.inference.Decide(ctx, request)
}

// DecideBatch returns one decision per row. One invalid cell fails the batch.
func (c *Client) DecideBatch(
	ctx context.Context, query Query, rows []Row,
) ([]*minriskv1.DecideResponse, error) {
	table, err := Table(rows)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	request := &minriskv1.DecideBatchRequest{
		Model: query.Model, Rows: table, Priors: query.Priors, Unmonitored: query.Unmonitored,
		WithReasons: query.WithReasons, Unfetched: query.Unfetched, RequestId: query.RequestID,
	}
	if query.Losses != nil {
		request.Rule = &minriskv1.DecideBatchRequest_Losses{Losses: query.Losses}
	} else if query.Policy != "" {
		request.Rule = &minriskv1.DecideBatchRequest_Policy{Policy: query.Policy}
	}
	batch, err := c.inference.DecideBatch(ctx, request)
	if err != nil {
		return nil, err
	}
	return splitDecisions(batch), nil
}
