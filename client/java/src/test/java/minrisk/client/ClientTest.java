package minrisk.client;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.protobuf.Value;
import io.grpc.TlsChannelCredentials;
import java.math.BigDecimal;
import java.time.DayOfWeek;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import minrisk.v1.DecideRequest;
import org.junit.jupiter.api.Test;

class ClientTest {
  @Test
  void valuesAreEncodedLosslessly() {
    assertEquals(0x1p53, encodeValue(1L << 53).getNumberValue());
    assertEquals("9007199254740993", encodeValue((1L << 53) + 1).getStringValue());
    assertEquals("-9223372036854775808", encodeValue(Long.MIN_VALUE).getStringValue());
    assertEquals("9000.10", encodeValue(new BigDecimal("9000.10")).getStringValue());
    assertEquals("MONDAY", encodeValue(Optional.of(DayOfWeek.MONDAY)).getStringValue());
    assertTrue(encodeValue(Optional.empty()).hasNullValue());
  }

  @Test
  void anUnsupportedValueIsRejectedWithItsFieldPath() {
    var rows = new ArrayList<Map<String, ?>>();
    rows.add(Map.of()); // An absent field is not a missing value.
    for (Object value : new Object[] {Double.NaN, 1f / 0, LocalDate.EPOCH, List.of(1), "\ud800"}) {
      rows.add(Map.of("x", value));
    }
    for (var row : rows) {
      List<Map<String, ?>> batch = List.of(Map.of("x", 1), row);
      var rejection = assertThrows(MinriskException.class, () -> Rows.table(batch));
      assertEquals("rows[1].x", rejection.cells().get(0).field());
    }
  }

  @Test
  void onlyLoopbackIsPlaintextByDefault() {
    for (var host : List.of("127.0.0.2", "[::1]", "localhost")) {
      assertFalse(usesTls(host, false), host);
    }
    for (var host : List.of("risk.invalid", "127.0.0.1.invalid", "127.0.0.256", "192.0.2.1")) {
      assertTrue(usesTls(host, false), host);
    }
    assertFalse(usesTls("risk.invalid", true));
  }

  @Test
  void aUniqueRequestIdIsGeneratedUnlessSet() {
    var request = DecideRequest.newBuilder().setModel("credit").build();
    assertNotEquals(Interceptor.ensureRequestId(request), Interceptor.ensureRequestId(request));
    var requestWithId = request.toBuilder().setRequestId("explicit").build();
    assertEquals(requestWithId, Interceptor.ensureRequestId(requestWithId));
  }

  @Test
  void anInvalidTokenIsRejectedWithoutBeingLeaked() {
    var options = new Options().token("sec\nret");
    var rejection = assertThrows(IllegalArgumentException.class, () -> new Client(options));
    assertEquals("the token is not printable ASCII", rejection.getMessage());
  }

  private static Value encodeValue(Object value) {
    return Rows.struct(Map.of("x", value)).getFieldsOrThrow("x");
  }

  private static boolean usesTls(String host, boolean plaintext) {
    var options = new Options().server(host + ":1").ca("").cert("", "").plaintext(plaintext);
    return options.loadCredentials() instanceof TlsChannelCredentials;
  }
}
