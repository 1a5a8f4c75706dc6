#!/usr/bin/env bash
# 500 of 10,000 loans defaulted, so the prior is 0.05. That is the posterior of an applicant whose
# features are all missing. With housing=rent the posterior is 400 / 4,000.
set -euo pipefail

minrisk train defaults - --label outcome --weight loans --family naive_bayes --textbook \
  --promote <<'END'
housing,outcome,loans
own,repaid,5900
own,default,100
rent,repaid,3600
rent,default,400
END

echo "# Prior and posterior"
minrisk predict defaults - --keep applicant <<'END'
applicant,housing
unknown,
tenant,rent
END
