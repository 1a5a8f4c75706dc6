package minrisk.client;

import com.google.protobuf.NullValue;
import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import minrisk.v1.Column;
import minrisk.v1.Numbers;
import minrisk.v1.Table;
import minrisk.v1.Texts;

/**
 * Converts maps to the wire format.
 *
 * <p>A value is a number, text, a boolean, an enum, or an {@code Optional} of one. Null and {@code
 * Optional.empty()} mean missing. Big numbers, and longs that a double would round, are sent as
 * decimal strings. NaN, infinities, dates and other types throw a {@link MinriskException}.
 */
public final class Rows {
  private static final long MAX_EXACT_INTEGER = 1L << 53;

  private Rows() {}

  /** Converts one row. */
  public static Struct struct(Map<String, ?> row) {
    var struct = Struct.newBuilder();
    for (var field : row.entrySet()) {
      var name = field.getKey();
      var cell = toCell(field.getValue(), problem -> MinriskException.forBadCell(name, problem));
      var value = Value.newBuilder().setNullValue(NullValue.NULL_VALUE);
      if (cell instanceof Double number) {
        value.setNumberValue(number);
      } else if (cell instanceof String text) {
        value.setStringValue(text);
      }
      struct.putFields(name, value.build());
    }
    return struct.build();
  }

  /** Converts a batch. All rows must have the same fields. */
  public static Table table(List<? extends Map<String, ?>> rows) {
    var names = new LinkedHashSet<String>();
    rows.forEach(row -> names.addAll(row.keySet()));
    var table = Table.newBuilder();
    for (var name : names) {
      var cells = new ArrayList<Object>(rows.size());
      Function<String, MinriskException> makeError =
          problem -> MinriskException.forBadCell("rows[" + cells.size() + "]." + name, problem);
      for (var row : rows) {
        if (!row.containsKey(name)) {
          throw makeError.apply("other rows have this field. Send null for a missing value");
        }
        cells.add(toCell(row.get(name), makeError));
      }
      table.addColumns(toColumn(cells).setName(name));
    }
    return table.build();
  }

  /** Returns null, a finite Double or a String. */
  private static Object toCell(Object value, Function<String, MinriskException> makeError) {
    if (value == null) {
      return null;
    }
    if (value instanceof Optional<?> optional) {
      return toCell(optional.orElse(null), makeError);
    }
    if (value instanceof Enum<?> constant) {
      return constant.name();
    }
    if (value instanceof CharSequence text) {
      if (text.codePoints().anyMatch(point -> Character.getType(point) == Character.SURROGATE)) {
        throw makeError.apply("the text has an unpaired surrogate");
      }
      return text.toString();
    }
    if (value instanceof Boolean || value instanceof BigInteger || value instanceof BigDecimal) {
      return value.toString();
    }
    if (value instanceof Double || value instanceof Float) {
      double number = ((Number) value).doubleValue();
      if (!Double.isFinite(number)) {
        throw makeError.apply(number + " is not finite. Send null for a missing value");
      }
      return number;
    }
    if (value instanceof Long
        || value instanceof Integer
        || value instanceof Short
        || value instanceof Byte) {
      long integer = ((Number) value).longValue();
      return integer < -MAX_EXACT_INTEGER || integer > MAX_EXACT_INTEGER
          ? value.toString()
          : (double) integer;
    }
    var type = value.getClass().getName();
    throw makeError.apply(type + " cannot be sent. Send a number, text or null");
  }

  /** If any cell is text, numbers are encoded as text too. The server parses them losslessly. */
  private static Column.Builder toColumn(List<Object> cells) {
    if (cells.stream().noneMatch(String.class::isInstance)) {
      var numbers = Numbers.newBuilder();
      cells.forEach(cell -> numbers.addValues(cell == null ? Double.NaN : (Double) cell));
      return Column.newBuilder().setNumbers(numbers);
    }
    var texts = Texts.newBuilder();
    var codes = new HashMap<Object, Integer>();
    codes.put(null, -1);
    for (var cell : cells) {
      if (codes.putIfAbsent(cell, texts.getDictionaryCount()) == null) {
        texts.addDictionary(formatCell(cell));
      }
      texts.addCodes(codes.get(cell));
    }
    return Column.newBuilder().setTexts(texts);
  }

  /** Formats 36 as "36" rather than "36.0", since that is the likelier category level. */
  private static String formatCell(Object cell) {
    return cell instanceof Double number
        ? BigDecimal.valueOf(number).stripTrailingZeros().toPlainString()
        : (String) cell;
  }
}
