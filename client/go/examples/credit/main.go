// Credit decides on one application, using the model and policy of the README.
package main

import (
	"context"
	"fmt"
	"log"

	"minrisk.invalid/minrisk"
)

func main() {
	client, err := minrisk.NewClient(minrisk.FromEnvironment())
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	decision, err := client.Decide(context.Background(),
		minrisk.Query{Model: "credit", Policy: "lending"},
		minrisk.Row{"amount": 9000, "income": 68000, "debt_ratio": 0.18, "months_employed": 96,
			"late_payments": 0, "bureau_score": nil, "purpose": "car", "housing": "mortgage"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(decision.Action, decision.Posterior["bad"])
}
