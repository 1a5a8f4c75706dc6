#!/usr/bin/env bash
# A coin shows heads three times. Maximum likelihood excludes tails: P(heads) = 3/3. A Beta(2, 2)
# prior, which expects a fair coin, gives the posterior mean (3 + 2) / (3 + 2 + 2) = 5/7.
# The outputs are logarithms: log 1 = 0, log 0 = -inf, log 5/7 = -0.336 and log 2/7 = -1.253.
set -euo pipefail

estimate_density() {
  printf '%s\n' heads 1 1 1 | minrisk train coin - --no-label --family naive_bayes --textbook \
    --promote --set distribution.heads=bernoulli "$@"
  printf '%s\n' heads 1 0 | minrisk density coin - --keep heads
}

echo "# Maximum likelihood"
estimate_density
echo "# Beta prior"
estimate_density --set beta_a=2 --set beta_b=2
