import java.util.Map;
import java.util.Optional;
import minrisk.client.Client;
import minrisk.v1.DecideRequest;

/** Decides on one application, using the model and policy of the README. */
class Credit {
  public static void main(String[] args) {
    try (var client = new Client()) {
      var decision = client.decide(
          DecideRequest.newBuilder().setModel("credit").setPolicy("lending").build(),
          Map.of("amount", 9000, "income", 68000, "debt_ratio", 0.18, "months_employed", 96,
              "late_payments", 0, "bureau_score", Optional.empty(), "purpose", "car",
              "housing", "mortgage"));
      System.out.println(decision.getAction() + " " + decision.getPosteriorOrThrow("bad"));
    }
  }
}
