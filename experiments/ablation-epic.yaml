# perspray sweep experiments/ablation-epic.yaml
# The defaults on EPIC, with the search cut to its first trial. results/defaults/README.md has the variants.
data:
  path: hf:Multilingual-Perspectivist-NLU/EPIC
  item: id_original
  annotator: user
  label: label
  text: [text, parent_text]
  positive: [iro]
  validation_share: 0.16
  test_share: 0.2
  traits: {}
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
