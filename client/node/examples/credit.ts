// Decides on one application, using the model and policy of the README.
import { Client } from "minrisk";

const client = new Client();
// prettier-ignore
const decision = await client.decide({ model: "credit", policy: "lending" }, {
  amount: 9000, income: 68000, debt_ratio: 0.18, months_employed: 96,
  late_payments: 0, bureau_score: null, purpose: "car", housing: "mortgage",
});
console.log(decision.action, decision.posterior.bad);
client.close();
