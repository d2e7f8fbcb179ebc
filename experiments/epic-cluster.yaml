# perspray sweep experiments/epic-cluster.yaml
# The study that cluster.yaml names: three encoders and four groupings on EPIC, on the GPUs that the cluster allows.
data:
  path: hf:Multilingual-Perspectivist-NLU/EPIC
  item: id_original
  annotator: user
  label: label
  text: [text, parent_text]
  positive: [iro]
  validation_share: 0.16
  test_share: 0.2
  traits:
    Sex: null
    Age: {GenZ: {max: 25}, GenY: {min: 26, max: 41}, GenX: {min: 42, max: 57}, Boomer: {min: 58}}
    Nationality: null
cross_domain:
  semeval: {path: "hf:cardiffnlp/tweet_eval:irony", text: text, label: label, where: {split: test}, positive: 1}
encoders: [distilbert/distilbert-base-uncased, google-bert/bert-base-uncased, FacebookAI/roberta-base]
groupings: [everyone, traits, clusters, leanings]
clusters: {min: 2, max: 11}
training:
  layout: joint
  learning_rate: {min: 5e-6, max: 1e-4}
  focal_gamma: [0, 2, 5]
  epochs: 5
  patience: 2
search: {trials: 12, time_limit: 2h}
seeds: 3
