# perspray sweep experiments/akhtar-racism.yaml
# Akhtar, Basile and Patti 2020, Table 2. Waseem 2016 is published without its texts: put the labels, and a
# table of TweetID and text, in data/.
# The paper gives no loss and no stopping rule: this uses cross-entropy, and stops as Casola et al. do.
data:
  path: ../data/waseem-2016.tsv
  texts_path: ../data/waseem-2016-texts.csv
  item: TweetID
  annotator_columns: [Expert, Amateur_*]
  text: text
  positive: [racism, both]
  validation_share: 0.16
  test_share: 0.2
  split_seed: 0
  ties: drop
  traits: {}
encoders: [google-bert/bert-base-uncased]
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
  batch_size: 12
  max_tokens: 128
  warmup: 0
  pooling: first
  precision: auto
search: {trials: 1, metric: f1, max_selected: 0}
seeds: 5
