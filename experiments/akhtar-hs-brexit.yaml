# perspray sweep experiments/akhtar-hs-brexit.yaml
# The method of Akhtar, Basile and Patti 2020, on HS-Brexit.
# The paper gives no loss and no stopping rule: this uses cross-entropy, and stops as Casola et al. do.
data:
  path: hf:silvia-casola/BREXIT
  item: instance_id
  annotator: annotator_id
  label: hs
  text: tweet
  positive: [1]
  split_seed: 0
  ties: drop
  traits: {annotator_group: null}
cross_domain:
  hateval: {path: "hf:cardiffnlp/tweet_eval:hate", text: text, label: label, where: {split: test}, positive: 1}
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
