package minrisk

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// interceptor adds the token, deadline and request id to each call, and converts its error. It runs
// before gRPC's retry layer, so every attempt has the same id.
type interceptor struct {
	token   string
	timeout time.Duration
}

func (i interceptor) interceptUnary(
	ctx context.Context, method string, request, response any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, i.timeout)
		defer cancel()
	}
	err := invoke(i.addToken(ctx), method, ensureRequestID(request), response, conn, options...)
	return convertError(err)
}

func (i interceptor) interceptStream(
	ctx context.Context, description *grpc.StreamDesc, conn *grpc.ClientConn,
	method string, open grpc.Streamer, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	opened, err := open(i.addToken(ctx), description, conn, method, options...)
	if err != nil {
		return nil, convertError(err)
	}
	return interceptedStream{opened}, nil
}

func (i interceptor) addToken(ctx context.Context) context.Context {
	if i.token == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+i.token)
}

type interceptedStream struct{ grpc.ClientStream }

func (s interceptedStream) SendMsg(m any) error {
	return convertError(s.ClientStream.SendMsg(ensureRequestID(m)))
}
func (s interceptedStream) RecvMsg(m any) error { return convertError(s.ClientStream.RecvMsg(m)) }

// ensureRequestID sets an empty request_id in a shallow copy of request, since the caller may reuse
// request for another row.
func ensureRequestID(request any) any {
	message := request.(proto.Message).ProtoReflect()
	id := message.Descriptor().Fields().ByName("request_id")
	if id == nil || message.Has(id) {
		return request
	}
	filled := message.New()
	for field, value := range message.Range {
		filled.Set(field, value)
	}
	// The timestamp prefix keeps a decision log's index compact.
	newID := fmt.Sprintf("%012x-%s", time.Now().UnixMilli(), rand.Text())
	filled.Set(id, protoreflect.ValueOfString(newID))
	return filled.Interface()
}
