# The whole experiment of Resende and Carneiro, "High-Level Classification for Multi-Label
# Learning": 210,600 settings on each data set. See docs/paper.md.
#
#   mlhl compare configs/paper.yaml --out runs/paper
experiment: high-level-multi-label
datasets: [birds, emotions, scene, yeast]
metrics: [hamming_accuracy, subset_accuracy, f1_weighted]
printed: paper-printed.csv  # Relative to this file.
folds: 5
seed: 0

# The printed baselines need both. A search does neither, and this experiment exports no model.
habits:
  standardise_test_by_itself: true  # By the test file's own mean and deviation.
  mlknn_counts_self: true  # As in scikit-multilearn: a row is its own neighbour.

# nb, rf and svm each run under binary relevance and in a chain.
low_levels:
  nb: true
  rf: {n_estimators: [16, 64, 256, 1024]}
  svm: {kernel: [linear, rbf], C: [0.03125, 0.125, 0.5, 2, 8]}
  mlknn: {n_neighbors: [5, 10, 15, 20, 25, 30]}

graph: [knn, knn+en, sknn, sknn+en, dknn]
k: [2, 3, 4, 5, 6, 7, 8, 9, 10]
epsilon: [0.1, 0.2, 0.3, 0.4, 0.5]
weights: {assortativity: 0.4, clustering: 0.4, degree: 0.2}
lam: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
tau: [0.5, 0.6, 0.7, 0.8, 0.9]

# Not in the paper: the thresholds of the control, which is the low level alone (lam = 0).
control_tau: [0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5,
              0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95]
