# In this folder:
#   python make_data.py
#   shortlist sweep sweep.yaml --out run
name: own-learner
description: A nearest-centroid learner against PL-KNN and IPAL, on wine with false candidates.
folds: 5
scale: standard
datasets:
  - {path: wine.csv, truth: target}
noise: {p: [0.3, 0.6, 0.9], r: 1}
learners:
  - {name: "centroids:Centroids", rounds: [0, 5]}  # centroids.py lies beside this spec
  - plknn
  - ipal
