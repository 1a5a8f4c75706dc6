package minrisk.client;

import com.google.protobuf.Message;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptor;
import io.grpc.ForwardingClientCall.SimpleForwardingClientCall;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import java.time.Duration;
import java.util.UUID;

/**
 * Adds the token, deadline and request id to each call. It runs before gRPC's retry layer, so every
 * attempt has the same id.
 */
final class Interceptor implements ClientInterceptor {
  private static final Metadata.Key<String> AUTHORIZATION =
      Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER);

  private final String token;
  private final Duration timeout;

  Interceptor(String token, Duration timeout) {
    // gRPC would log the secret in its error message.
    if (!token.matches("[ -~]*")) {
      throw new IllegalArgumentException("the token is not printable ASCII");
    }
    this.token = token;
    this.timeout = timeout;
  }

  @Override
  public <I, O> ClientCall<I, O> interceptCall(
      MethodDescriptor<I, O> method, CallOptions options, Channel next) {
    if (method.getType() == MethodDescriptor.MethodType.UNARY && options.getDeadline() == null) {
      options = options.withDeadlineAfter(timeout);
    }
    return new SimpleForwardingClientCall<>(next.newCall(method, options)) {
      @Override
      public void start(Listener<O> listener, Metadata headers) {
        if (!token.isEmpty()) {
          headers.put(AUTHORIZATION, "Bearer " + token);
        }
        super.start(listener, headers);
      }

      @Override
      @SuppressWarnings("unchecked") // A message's builder builds the same type.
      public void sendMessage(I request) {
        super.sendMessage((I) ensureRequestId((Message) request));
      }
    };
  }

  static Message ensureRequestId(Message request) {
    var id = request.getDescriptorForType().findFieldByName("request_id");
    if (id == null || request.hasField(id)) {
      return request;
    }
    // The timestamp prefix keeps a decision log's index compact.
    String newId = String.format("%012x-%s", System.currentTimeMillis(), UUID.randomUUID());
    return request.toBuilder().setField(id, newId).build();
  }
}
