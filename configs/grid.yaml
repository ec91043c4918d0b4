# Every one of 60 settings of naive Bayes with a label graph. Run: mlhl search configs/grid.yaml
data: yeast
sampler: grid
trials: 60
space:
  low_level: br-nb
  graph: [knn, sknn]
  k: [5, 10]
  lam: {low: 0.1, high: 0.9, step: 0.2}
  tau: [0.5, 0.7, 0.9]
