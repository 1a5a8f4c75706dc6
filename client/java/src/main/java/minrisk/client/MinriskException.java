package minrisk.client;

import com.google.protobuf.InvalidProtocolBufferException;
import com.google.rpc.BadRequest;
import io.grpc.Status;
import io.grpc.protobuf.StatusProto;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;

/** A failed call, or a value that cannot be sent. */
public final class MinriskException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /**
   * One rejected value.
   *
   * @param field "income", or in a batch "rows[16].income", counting from 0
   * @param description the cause and the remedy
   */
  public record BadCell(String field, String description) implements Serializable {}

  private final Status.Code code;
  private final BadCell[] cells;

  private MinriskException(Status.Code code, String message, List<BadCell> cells, Throwable cause) {
    super(message, cause);
    this.code = code;
    this.cells = cells.toArray(BadCell[]::new);
  }

  /** Converts an exception thrown by a generated stub. */
  public static MinriskException from(Throwable failure) {
    var status = Status.fromThrowable(failure);
    var details = StatusProto.fromStatusAndTrailers(status, Status.trailersFromThrowable(failure));
    var cells = new ArrayList<BadCell>();
    try {
      for (var detail : details.getDetailsList()) {
        if (detail.is(BadRequest.class)) {
          for (var cell : detail.unpack(BadRequest.class).getFieldViolationsList()) {
            cells.add(new BadCell(cell.getField(), cell.getDescription()));
          }
        }
      }
    } catch (InvalidProtocolBufferException e) {
      failure.addSuppressed(e);
    }
    return new MinriskException(status.getCode(), status.getDescription(), cells, failure);
  }

  static MinriskException forBadCell(String field, String problem) {
    var cell = new BadCell(field, field + ": " + problem);
    return new MinriskException(
        Status.Code.INVALID_ARGUMENT, cell.description(), List.of(cell), null);
  }

  /** The canonical gRPC status code. */
  public Status.Code code() {
    return code;
  }

  /** The first invalid cells, if they caused the error. */
  public List<BadCell> cells() {
    return List.of(cells);
  }
}
