#!/usr/bin/env bash
# All ten rows have answer=yes. Laplace's rule adds one row to each level, so that P(no) > 0:
#
#   P(yes) = (10 + 1) / (10 + 2) = 11/12, whose logarithm is -0.087
#   P(no)  = ( 0 + 1) / (10 + 2) =  1/12, whose logarithm is -2.485
set -euo pipefail

minrisk train answers - --no-label --weight times --family naive_bayes --textbook --promote \
  --set distribution.answer=bernoulli --set smoothing=1 <<'END'
answer,times
yes,10
END

echo "# Laplace's rule"
printf '%s\n' answer yes no | minrisk density answers - --keep answer
