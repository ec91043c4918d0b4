# The hybrid of Resende and Carneiro, with its own models and measures, searched by TPE.
# Run: mlhl search configs/hybrid.yaml
data: yeast
metric: hamming_accuracy
time: 2m
ensemble: false
space:
  low_level:
    br-nb:
    cc-nb:
    br-rf: {n_estimators: [16, 64], max_features: sqrt, min_samples_leaf: 1}
    br-svm: {kernel: [rbf, linear], C: {low: 0.03, high: 8, log: true}, gamma: 1}
    mlknn: {n_neighbors: {low: 5, high: 30, step: 5}, knn_distance: euclidean}
  scaling: standard
  graph: [knn, sknn, knn+en, sknn+en, dknn]
  k: {low: 2, high: 10}
  epsilon: {low: 0.1, high: 0.5, step: 0.1}
  distance: euclidean
  graph_scaling: standard
  unlinked: penalty
  weights:
    assortativity: {low: 0, high: 1}
    clustering: {low: 0, high: 1}
    degree: {low: 0, high: 1}
  lam: {low: 0, high: 1}
  tau: {low: 0.05, high: 0.95}
  rule: tau
