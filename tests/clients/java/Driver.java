import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonElement;
import com.google.gson.JsonParser;
import com.google.gson.ToNumberPolicy;
import com.google.protobuf.Message;
import com.google.protobuf.util.JsonFormat;
import io.grpc.StatusException;
import io.grpc.StatusRuntimeException;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import minrisk.client.Client;
import minrisk.client.MinriskException;
import minrisk.client.Options;
import minrisk.v1.DecideBatchRequest;
import minrisk.v1.DecideRequest;
import minrisk.v1.ExportModelRequest;
import minrisk.v1.ImportModelRequest;
import minrisk.v1.PredictBatchRequest;
import minrisk.v1.PredictRequest;
import minrisk.v1.RegistryServiceGrpc;

/** The Java driver: see ../driver.py. */
class Driver {
  private static final Gson GSON =
      new GsonBuilder().setObjectToNumberStrategy(ToNumberPolicy.LONG_OR_DOUBLE).create();

  record Call(String call, JsonElement request, List<Map<String, Object>> rows) {
    <B extends Message.Builder> B mergeTo(B builder) throws IOException {
      JsonFormat.parser().merge(request.toString(), builder);
      return builder;
    }
  }

  static Message copyModel(Client client, ExportModelRequest request) throws InterruptedException {
    try {
      var chunks = new ArrayList<ImportModelRequest>();
      var exportStream = RegistryServiceGrpc.newBlockingStub(client.channel()).exportModel(request);
      while (exportStream.hasNext()) {
        var json = exportStream.next().getJson();
        chunks.add(ImportModelRequest.newBuilder().setModel("copy").setJson(json).build());
      }
      var importStream = RegistryServiceGrpc.newBlockingV2Stub(client.channel()).importModel();
      for (var chunk : chunks) {
        importStream.write(chunk);
      }
      importStream.halfClose();
      return importStream.read().getVersion();
    } catch (StatusException | StatusRuntimeException e) {
      throw MinriskException.from(e);
    }
  }

  static List<? extends Message> executeCall(Client client, Call c) throws Exception {
    return switch (c.call()) {
      case "predict" ->
          List.of(client.predict(c.mergeTo(PredictRequest.newBuilder()).build(), c.rows().get(0)));
      case "decide" ->
          List.of(client.decide(c.mergeTo(DecideRequest.newBuilder()).build(), c.rows().get(0)));
      case "predictBatch" ->
          client.predictBatch(c.mergeTo(PredictBatchRequest.newBuilder()).build(), c.rows());
      case "decideBatch" ->
          client.decideBatch(c.mergeTo(DecideBatchRequest.newBuilder()).build(), c.rows());
      default -> List.of(copyModel(client, c.mergeTo(ExportModelRequest.newBuilder()).build()));
    };
  }

  static Object getResult(Client client, Call call) throws Exception {
    try {
      var responses = new ArrayList<JsonElement>();
      for (var response : executeCall(client, call)) {
        responses.add(JsonParser.parseString(JsonFormat.printer().print(response)));
      }
      return Map.of("responses", responses);
    } catch (MinriskException e) {
      var cells = e.cells().stream().map(MinriskException.BadCell::field).toList();
      return Map.of(
          "error", Map.of("code", e.code().value(), "message", e.getMessage(), "cells", cells));
    }
  }

  public static void main(String[] args) throws Exception {
    var in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    var out = new PrintStream(System.out, true, UTF_8);
    var timeout = Duration.ofMillis(Long.parseLong(args[0]));
    try (var client = new Client(new Options().timeout(timeout))) {
      for (String line; (line = in.readLine()) != null; ) {
        out.println(GSON.toJson(getResult(client, GSON.fromJson(line, Call.class))));
      }
    }
  }
}
