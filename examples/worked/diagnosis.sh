#!/usr/bin/env bash
# Bayes' theorem, with a hand-written model. The prevalence is 0.8%. A test has a sensitivity of 98%
# and a false positive rate of 3%. Most people who test positive are still well:
#
#   P(ill | positive) = 0.008 * 0.98 / (0.008 * 0.98 + 0.992 * 0.03) = 0.00784 / 0.0376 = 0.2085
set -euo pipefail

minrisk model import diagnosis "$(dirname "$0")/diagnosis.json"

echo "# The posterior"
printf '%s\n' test positive | minrisk predict diagnosis -
echo "# The likelihoods and the evidence, as logarithms"
printf '%s\n' test positive | minrisk density diagnosis -
