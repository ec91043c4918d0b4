# Do the label graphs help naive Bayes, and does that match a strong model?
#   mlhl compare configs/compare.yaml --out runs/graphs
datasets: [birds, emotions, flags, medical, scene, yeast]
seeds: [0, 1]
metrics: [f1_weighted]

search:
  trials: 20
  ensemble: false

methods:
  naive-bayes:
    space: {low_level: [br-nb], graph: [none]}
  naive-bayes-with-graphs:
    space: {low_level: [br-nb], graph: [knn]}
  kernel-ridge:
    space: {low_level: [kernel-ridge], graph: [none]}
