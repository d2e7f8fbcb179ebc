# perspray sweep experiments/hs-brexit-distilbert.yaml
# The comparison of Akhtar, Basile and Patti 2020 on HS-Brexit, with an encoder and a schedule that a CPU can afford.
# Put in data/ LeWiDi 2023's folder, and the gold test items of Measuring Hate Speech that Casola et al. released.
data:
  path: ../data/hs-brexit
  positive: [1]
  ties: drop
cross_domain:
  mhs: {path: ../data/mhs/gold_test.csv, text: text, label: label, positive: 1}
encoders: [distilbert/distilbert-base-uncased]
groupings: [everyone, polarization]
training:
  layout: separate
  targets: majority
  class_weights: none
  learning_rate: 5e-5
  focal_gamma: 0
  epochs: 2
  patience: 1
  stop_on: loss
  batch_size: 12
  max_tokens: 128
  warmup: 0
  pooling: first
  precision: auto
search: {trials: 1, metric: f1, max_selected: 0}
seeds: 5
