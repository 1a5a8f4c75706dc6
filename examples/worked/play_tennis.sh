#!/usr/bin/env bash
# Naive Bayes by counting, on J. Ross Quinlan's table (1986). For a sunny, cool, humid, windy day:
#
#   no:  5/14 * 3/5 * 1/5 * 4/5 * 3/5 = 0.0206
#   yes: 9/14 * 2/9 * 3/9 * 3/9 * 3/9 = 0.0053      so P(no) = 0.795
set -euo pipefail

minrisk train tennis - --label play --family naive_bayes --textbook --promote <<'END'
outlook,temperature,humidity,wind,play
sunny,hot,high,weak,no
sunny,hot,high,strong,no
overcast,hot,high,weak,yes
rain,mild,high,weak,yes
rain,cool,normal,weak,yes
rain,cool,normal,strong,no
overcast,cool,normal,strong,yes
sunny,mild,high,weak,no
sunny,cool,normal,weak,yes
rain,mild,normal,weak,yes
sunny,mild,normal,strong,yes
overcast,mild,high,strong,yes
overcast,hot,normal,weak,yes
rain,mild,high,strong,no
END

echo "# Will there be tennis?"
minrisk predict tennis - <<'END'
outlook,temperature,humidity,wind
sunny,cool,high,strong
END
