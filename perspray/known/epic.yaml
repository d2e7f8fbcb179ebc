# perspray sweep epic
# EPIC (Frenda et al. 2023): irony in English replies. CC BY-NC-SA 4.0.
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
