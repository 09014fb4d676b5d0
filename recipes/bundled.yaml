# The bundled checkpoint; model_card.md lists its data. It is sized to fit in 15 MB.
data:
  vocab_size: 3000
  vocabulary_from: uncopied
  embedding_table_size: 16500
  max_history_tokens: 60
  max_fact_tokens: 200
  min_response_tokens: 3
  max_response_tokens: 40
model:
  match_features: true
  span_continuation: true
training:
  batch_size: 64
  learning_rate: 0.002
  decay_fraction: 0.4
  epochs: 1
  eval_steps: 300
  saved_dtype: float16
generation:
  num_beams: 12
  num_clusters: 4
  candidate_pool: global
  no_repeat_ngram_size: 4
  length_penalty: 0.5
  early_stopping: false
  min_new_tokens: 4
  max_new_tokens: 48
