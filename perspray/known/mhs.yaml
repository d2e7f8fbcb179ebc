# perspray sweep mhs
# Measuring Hate Speech (Kennedy et al. 2020). CC BY 4.0.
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
