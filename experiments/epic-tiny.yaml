# perspray sweep experiments/epic-tiny.yaml
# Every grouping and rule on EPIC, trained as in Casola et al. 2023, with an encoder small enough for a laptop.
data:
  path: hf:Multilingual-Perspectivist-NLU/EPIC
  item: id_original
  annotator: user
  label: label
  text: [text, parent_text]
  positive: [iro]
  validation_share: 0.16
  test_share: 0.2
  split_seed: 0
  ties: drop
  traits:
    Sex: null
    Age: {GenZ: {max: 25}, GenY: {min: 26, max: 41}, GenX: {min: 42, max: 57}, Boomer: {min: 58}}
    Nationality: null
encoders: [google/bert_uncased_L-2_H-128_A-2]
groupings: [everyone, random_items, random_annotators, traits, clusters, leanings, polarization]
clusters: 5
training:
  layout: separate
  targets: majority
  class_weights: balanced
  learning_rate: 2e-4
  focal_gamma: 0
  epochs: 4
  patience: 1
  stop_on: loss
  batch_size: 16
  max_tokens: 200
  warmup: 0
  pooling: first
  precision: auto
search: {trials: 1, metric: macro_f1, max_selected: 0}
seeds: 3
