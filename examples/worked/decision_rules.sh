#!/usr/bin/env bash
# Applies four decision rules to the positive test of diagnosis.sh, where P(ill) = 0.2085.
set -euo pipefail

minrisk model import diagnosis "$(dirname "$0")/diagnosis.json"
decide_positive_test() { printf '%s\n' test positive | minrisk decide diagnosis - "$@"; }

# Ill, since 0.98 > 0.03.
echo "# Maximum likelihood"
decide_positive_test --policy zero_one --equal-priors

# Well, since 0.7915 > 0.2085.
echo "# Maximum a posteriori"
decide_positive_test --policy zero_one

# Ill, since 5 * 0.2085 > 1 * 0.7915.
echo "# A weight per class"
minrisk policy put cautious - >&2 <<<'{"class_weights": {"ill": 5, "well": 1}}'
decide_positive_test --policy cautious

# Retest, whose risk is 4.09, against 15.83 to treat and 20.85 to discharge.
echo "# A loss matrix"
minrisk policy put clinic - >&2 <<'END'
{"actions": [{"name": "treat",     "loss": {"ill": 0,   "well": 20}},
             {"name": "retest",    "loss": {"ill": 12,  "well": 2}},
             {"name": "discharge", "loss": {"ill": 100, "well": 0}}]}
END
decide_positive_test --policy clinic
