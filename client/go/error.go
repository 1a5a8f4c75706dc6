package minrisk

import (
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// An Error is a failed call, or a value that cannot be sent.
type Error struct {
	Code    codes.Code
	Message string    // The location, the cause and the remedy.
	Cells   []BadCell // The first invalid cells, if they caused the error.
}

// A BadCell is one rejected value.
type BadCell struct {
	Field       string // "income", or in a batch "rows[16].income", counting from 0.
	Description string
}

func (e *Error) Error() string { return "minrisk: " + e.Code.String() + ": " + e.Message }

// GRPCStatus lets [status.Code] and [status.FromError] read the error.
func (e *Error) GRPCStatus() *status.Status { return status.New(e.Code, e.Message) }

// convertError converts a gRPC status to an [*Error]. It returns nil and io.EOF unchanged.
func convertError(err error) error {
	failure, ok := status.FromError(err)
	if err == nil || !ok {
		return err
	}
	converted := &Error{Code: failure.Code(), Message: failure.Message()}
	for _, detail := range failure.Details() {
		if badRequest, ok := detail.(*errdetails.BadRequest); ok {
			for _, cell := range badRequest.FieldViolations {
				converted.Cells = append(converted.Cells, BadCell{cell.Field, cell.Description})
			}
		}
	}
	return converted
}

func newBadCellError(field string, problem error) error {
	description := field + ": " + problem.Error()
	return &Error{codes.InvalidArgument, description, []BadCell{{field, description}}}
}
