# paper.yaml with naive Bayes and ML-kNN only. That file explains the settings.
#
#   mlhl compare configs/paper-quick.yaml --out runs/paper-quick
experiment: high-level-multi-label
datasets: [birds, emotions, scene, yeast]
metrics: [hamming_accuracy, subset_accuracy, f1_weighted]
printed: paper-printed.csv
folds: 5
seed: 0

habits:
  standardise_test_by_itself: true
  mlknn_counts_self: true

low_levels:
  nb: true
  mlknn: {n_neighbors: [5, 10, 15, 20, 25, 30]}

graph: [knn, knn+en, sknn, sknn+en, dknn]
k: [2, 3, 4, 5, 6, 7, 8, 9, 10]
epsilon: [0.1, 0.2, 0.3, 0.4, 0.5]
weights: {assortativity: 0.4, clustering: 0.4, degree: 0.2}
lam: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
tau: [0.5, 0.6, 0.7, 0.8, 0.9]

control_tau: [0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5,
              0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95]
