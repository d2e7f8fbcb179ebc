# perspray sweep experiments/ablation-convabuse.yaml
# The defaults on ConvAbuse, with the search cut to its first trial. Put LeWiDi 2023's folder in data/convabuse.
data:
  path: ../data/convabuse
  positive: [-1, -2, -3]
encoders: [sentence-transformers/all-MiniLM-L6-v2]
groupings: [everyone, clusters]
training:
  layout: joint
  targets: soft
  class_weights: none
  focal_gamma: 0
  epochs: 3
  patience: 1
  stop_on: calibrated
  batch_size: 16
  max_tokens: 128
  warmup: 0.06
  pooling: mean
search: {trials: 1, metric: cross_entropy, max_selected: 4}
seeds: 3
