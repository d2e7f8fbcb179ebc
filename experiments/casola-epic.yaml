# perspray sweep experiments/casola-epic.yaml
# Casola et al. 2023, Tables 1, 2, 6 and 7: DistilBERT and RoBERTa. BERT has another rate, and so its own file.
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
cross_domain:
  semeval: {path: "hf:cardiffnlp/tweet_eval:irony", text: text, label: label, where: {split: test}, positive: 1}
encoders: [distilbert/distilbert-base-uncased, FacebookAI/roberta-base]
groupings: [everyone, random_items, random_annotators, traits, clusters]
clusters: 5
training:
  layout: separate
  targets: majority
  class_weights: balanced
  learning_rate: 5e-6
  focal_gamma: 0
  epochs: 20
  patience: 2
  stop_on: loss
  batch_size: 16
  max_tokens: 200
  warmup: 0
  pooling: first
  precision: auto
search: {trials: 1, metric: macro_f1, max_selected: 0}
seeds: 10
