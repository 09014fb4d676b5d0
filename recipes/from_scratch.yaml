# A small model with no pretrained encoder, which words its own replies. Match features let it learn to copy
# from little data. Give `pgchat prepare` 300-dimensional --vectors.
data:
  vocab_size: 2000
  vocabulary_from: uncopied
  embedding_table_size: 54000
  max_history_tokens: 50
  max_fact_tokens: 200
  retrieval: latest_turn
  min_response_tokens: 2
  max_response_tokens: 44
model:
  match_features: true
  span_continuation: true
training:
  batch_size: 64
  learning_rate: 0.002
  decay_fraction: 0.5
  epochs: 3
  eval_steps: 500
  patience: 0
  saved_dtype: float16
generation:
  num_beams: 8
  num_clusters: 2
  candidate_pool: global
  beam_margin: 4.0
  no_repeat_ngram_size: 5
  length_penalty: 0.5
  early_stopping: false
  min_new_tokens: 2
  max_new_tokens: 48
choice:
  candidates: faithful
