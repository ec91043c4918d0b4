# PCA-Spikey for each label, mixed with the label graphs. Run: mlhl search configs/spikey.yaml
data: yeast
time: 2m
ensemble: false
space:
  low_level:
    br-spikey: &variants
      code: [wt_sr, wt_nu, wt_nur, ang]
      pca: [true, false]
      n_components: [20, 5, 50]
    cc-spikey: *variants
  scaling: standard
  graph: [none, knn, sknn, knn+en, sknn+en, dknn]
  k: {low: 2, high: 30, log: true}
  epsilon: {low: 0.1, high: 0.5, step: 0.1}
  rule: tau
