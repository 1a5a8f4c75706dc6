#!/usr/bin/env bash
# Will a customer over 50, with no debit and a high income, leave? Three classifiers are trained on
# four rows, which differ from that customer in 2, 3, 2 and 2 features.
set -euo pipefail

train_and_predict() {
  minrisk train leave - --label leave --textbook --promote "$@" <<'END'
age,debit,income,leave
under 21,none,low,yes
21 to 50,yes,middle,yes
over 50,yes,middle,no
21 to 50,yes,high,no
END
  minrisk predict leave - <<'END'
age,debit,income
over 50,none,high
END
}

# Adds m=3 pseudo-rows, uniform over each feature's levels. The class no scores 2/5 * 1.5/5 * 2/5
# and yes scores 1/5 * 2.5/5 * 1/5, so P(no) = 12/17.
echo "# The m-estimate"
train_and_predict --family naive_bayes --set m=3

# The kernel sum is 1/4 + 1/4 for no, and for yes 1/4 + 1/8, so P(no) = 4/7.
echo "# A kernel that halves with each mismatch"
train_and_predict --family parzen --set mismatch=0.5

# Two of the three nearest rows have the label no, so P(no) = 2/3.
echo "# Three neighbours"
train_and_predict --family knn --set k=3 --set distance=hamming
