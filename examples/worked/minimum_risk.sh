#!/usr/bin/env bash
# An applicant who is good with probability 0.8 is rejected, because the loss of a default is 500:
#
#   approve: 0.8 * -20 + 0.2 * 500 = 84
#   reject:  0.8 *   1 + 0.2 *   0 =  0.8
set -euo pipefail

minrisk train loans - --label outcome --weight loans --family naive_bayes --textbook \
  --promote <<'END'
housing,outcome,loans
own,good,99
own,bad,1
rent,good,80
rent,bad,20
END

minrisk policy put loan_losses - >&2 <<'END'
{"actions": [{"name": "approve", "loss": {"good": -20, "bad": 500}},
             {"name": "reject",  "loss": {"good": 1,   "bad": 0}}]}
END

echo "# The minimum-risk action"
printf '%s\n' housing rent | minrisk decide loans - --policy loan_losses
