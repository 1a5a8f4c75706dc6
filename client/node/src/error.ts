import { fromBinary } from "@bufbuild/protobuf";
import { anyUnpack } from "@bufbuild/protobuf/wkt";
import { type ServiceError, status } from "@grpc/grpc-js";
import { BadRequestSchema } from "./gen/google/rpc/error_details_pb.js";
import { StatusSchema } from "./gen/google/rpc/status_pb.js";

/** One rejected value. */
export interface BadCell {
  /** "income", or in a batch "rows[16].income", counting from 0. */
  field: string;
  description: string;
}

/** A failed call, or a value that cannot be sent. */
export class MinriskError extends Error {
  override readonly name = "MinriskError";

  constructor(
    readonly code: status,
    message: string,
    /** The first invalid cells, if they caused the error. */
    readonly cells: BadCell[] = [],
  ) {
    super(message);
  }
}

export function fromGrpcError(error: ServiceError): MinriskError {
  const cells = error.metadata
    .get("grpc-status-details-bin")
    .flatMap((bytes) => fromBinary(StatusSchema, bytes as Buffer).details)
    .flatMap((detail) => anyUnpack(detail, BadRequestSchema)?.fieldViolations ?? [])
    .map(({ field, description }) => ({ field, description }));
  return new MinriskError(error.code, error.details, cells);
}

export function createBadCellError(field: string, problem: string): MinriskError {
  const description = `${field}: ${problem}`;
  return new MinriskError(status.INVALID_ARGUMENT, description, [{ field, description }]);
}
