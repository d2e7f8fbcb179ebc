# perspray sweep hs-brexit
# HS-Brexit (Akhtar, Basile and Patti 2021): hate speech, by a target and a control group. CC BY-SA 4.0.
data:
  path: hf:silvia-casola/BREXIT
  item: instance_id
  annotator: annotator_id
  label: hs
  text: tweet
  positive: [1]
  traits: {annotator_group: null}
cross_domain:
  hateval: {path: "hf:cardiffnlp/tweet_eval:hate", text: text, label: label, where: {split: test}, positive: 1}
