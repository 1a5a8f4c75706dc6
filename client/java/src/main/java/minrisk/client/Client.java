package minrisk.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.reflect.TypeToken;
import io.grpc.Channel;
import io.grpc.ConnectivityState;
import io.grpc.Grpc;
import io.grpc.ManagedChannel;
import io.grpc.StatusRuntimeException;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import minrisk.v1.DecideBatchRequest;
import minrisk.v1.DecideRequest;
import minrisk.v1.DecideResponse;
import minrisk.v1.InferenceServiceGrpc;
import minrisk.v1.PredictBatchRequest;
import minrisk.v1.PredictRequest;
import minrisk.v1.PredictResponse;

/**
 * A thread-safe connection to a minrisk server.
 *
 * <p>Each method takes a request without rows, and the rows as maps: see {@link Rows}. It throws
 * {@link MinriskException} on failure. For every other call, pass {@link #channel} to a stub.
 */
public final class Client implements AutoCloseable {
  private static final int MAX_MESSAGE_BYTES = 64 << 20;
  // The keepalive interval and timeout. Their sum is below the default deadline, so a call to an
  // unresponsive replica is retried in time.
  private static final int KEEPALIVE_SECONDS = 10;
  private static final Executor DELAYED_EXECUTOR =
      CompletableFuture.delayedExecutor(250, TimeUnit.MILLISECONDS, Runnable::run);

  private final ManagedChannel channel;
  private final InferenceServiceGrpc.InferenceServiceBlockingStub inference;

  /** Reads its settings from the environment. */
  public Client() {
    this(new Options());
  }

  /** Connects at the first call, and again whenever the connection is lost. */
  public Client(Options options) {
    channel =
        Grpc.newChannelBuilder("dns:///" + escapeAddress(options.server), options.loadCredentials())
            .disableServiceConfigLookUp()
            .defaultServiceConfig(loadServiceConfig())
            .maxInboundMessageSize(MAX_MESSAGE_BYTES)
            .perRpcBufferLimit(MAX_MESSAGE_BYTES)
            .retryBufferSize(MAX_MESSAGE_BYTES)
            .keepAliveTime(KEEPALIVE_SECONDS, TimeUnit.SECONDS)
            .keepAliveTimeout(KEEPALIVE_SECONDS, TimeUnit.SECONDS)
            .keepAliveWithoutCalls(true)
            // Ignores the JVM's proxy settings, so that applicant data is never proxied.
            .proxyDetector(address -> null)
            .intercept(new Interceptor(options.token.strip(), options.timeout))
            .build();
    inference = InferenceServiceGrpc.newBlockingStub(channel);
    scheduleBackoffReset();
  }

  /** The channel for generated stubs, whose calls use this client's token, deadline and retries. */
  public Channel channel() {
    return channel;
  }

  /** Returns each class's posterior probability for one row. */
  public PredictResponse predict(PredictRequest request, Map<String, ?> row) {
    return invokeMethod(inference::predict, request.toBuilder().setRow(Rows.struct(row)).build());
  }

  /** Returns one prediction per row. One invalid cell fails the batch. */
  public List<PredictResponse> predictBatch(
      PredictBatchRequest request, List<? extends Map<String, ?>> rows) {
    if (rows.isEmpty()) {
      return List.of();
    }
    var fullRequest = request.toBuilder().setRows(Rows.table(rows)).build();
    return Responses.splitPredictions(invokeMethod(inference::predictBatch, fullRequest));
  }

  /** Returns the action of minimum expected loss for one row. */
  public DecideResponse decide(DecideRequest request, Map<String, ?> row) {
    return invokeMethod(inference::decide, request.toBuilder().setRow(Rows.struct(row)).build());
  }

  /** Returns one decision per row. One invalid cell fails the batch. */
  public List<DecideResponse> decideBatch(
      DecideBatchRequest request, List<? extends Map<String, ?>> rows) {
    if (rows.isEmpty()) {
      return List.of();
    }
    var fullRequest = request.toBuilder().setRows(Rows.table(rows)).build();
    return Responses.splitDecisions(invokeMethod(inference::decideBatch, fullRequest));
  }

  /** Rejects new calls, and closes the connection once in-flight calls have finished. */
  @Override
  public void close() {
    channel.shutdown();
  }

  /**
   * gRPC's reconnect backoff ranges from one second to two minutes and is not configurable, so this
   * resets it periodically while the channel is in TRANSIENT_FAILURE.
   */
  private void scheduleBackoffReset() {
    ConnectivityState state = channel.getState(false);
    if (state == ConnectivityState.TRANSIENT_FAILURE) {
      DELAYED_EXECUTOR.execute(
          () -> {
            channel.resetConnectBackoff();
            scheduleBackoffReset();
          });
    } else if (state != ConnectivityState.SHUTDOWN) {
      channel.notifyWhenStateChanged(state, this::scheduleBackoffReset);
    }
  }

  private static <I, O> O invokeMethod(Function<I, O> method, I request) {
    try {
      return method.apply(request);
    } catch (StatusRuntimeException e) {
      throw MinriskException.from(e);
    }
  }

  /** The address is the path of a URI, where the brackets of IPv6 must be escaped. */
  private static String escapeAddress(String server) {
    return server.replace("[", "%5B").replace("]", "%5D");
  }

  private static Map<String, ?> loadServiceConfig() {
    var resource = Client.class.getResourceAsStream("service_config.json");
    try (var json = new InputStreamReader(resource, UTF_8)) {
      return new Gson().fromJson(json, new TypeToken<Map<String, ?>>() {});
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
