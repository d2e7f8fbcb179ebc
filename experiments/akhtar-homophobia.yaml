# perspray sweep experiments/akhtar-homophobia.yaml
# Akhtar, Basile and Patti 2020, Table 3. The ACCEPT corpus is not public: put it in data/ as a long table with
# these columns, and AlBERTo in data/alberto/.
# The paper gives no loss and no stopping rule: this uses cross-entropy, and stops as Casola et al. do.
data:
  path: ../data/accept.csv
  item: item
  annotator: annotator
  label: label
  text: text
  positive: [homophobic]
  validation_share: 0.16
  test_share: 0.2
  split_seed: 0
  ties: drop
  traits: {}
encoders: [../data/alberto]
groupings: [everyone, polarization]
training:
  layout: separate
  targets: majority
  class_weights: none
  learning_rate: 1e-5
  focal_gamma: 0
  epochs: 20
  patience: 2
  stop_on: loss
  batch_size: 8
  max_tokens: 128
  warmup: 0
  pooling: first
  precision: auto
search: {trials: 1, metric: f1, max_selected: 0}
seeds: 5
