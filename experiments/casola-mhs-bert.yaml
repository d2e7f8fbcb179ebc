# perspray sweep experiments/casola-mhs-bert.yaml
# Casola et al. 2023, Tables 3 and 4: BERT.
data:
  path: hf:ucberkeley-dlab/measuring-hate-speech
  item: comment_id
  annotator: annotator_id
  label: hatespeech
  text: text
  positive: [1, 2]
  negative: [0]
  validation_share: 0.1
  test_share: 0.1
  split_seed: 0
  ties: drop
  traits:
    annotator_educ:
      low: [some_high_school, high_school_grad, some_college]
      high: [college_grad_aa, college_grad_ba, masters, phd]
    annotator_gender: {female: female, male: male}
    annotator_ideology:
      liberal: [liberal, slightly_liberal]
      neutral: neutral
      conservative: [conservative, slightly_conservative]
    annotator_income:
      low: ["<10k", 10k-50k]
      high: [50k-100k, 100k-200k, ">200k"]
cross_domain:
  hateval: {path: "hf:cardiffnlp/tweet_eval:hate", text: text, label: label, where: {split: test}, positive: 1}
encoders: [google-bert/bert-base-uncased]
groupings: [everyone, random_items, random_annotators, traits]
training:
  layout: separate
  targets: majority
  class_weights: balanced
  learning_rate: 5e-5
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
