apiVersion: v2
name: minrisk
description: Trains Bayes classifiers, and returns the action of minimum expected loss.
type: application
version: 0.1.0
appVersion: 0.1.0
# For the disruption budget's unhealthyPodEvictionPolicy. The -0 allows versions such as 1.30.1-eks.
kubeVersion: ">=1.27.0-0"
