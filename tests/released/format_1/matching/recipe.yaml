mix: {}
data:
  vocab_size: 100000
  min_count: 8
  vocabulary_from: uncopied
  embedding_table_size: 200000
  max_history_tokens: 24
  max_fact_tokens: 30
  retrieval: latest_turn
  min_response_tokens: 1
  max_response_tokens: 100
model:
  embedding_size: 12
  hidden_size: 10
  attention_size: 10
  match_features: true
  span_continuation: true
training:
  batch_size: 32
  accumulation_steps: 1
  learning_rate: 0.03
  decay_fraction: 0.4
  max_grad_norm: 2.0
  epochs: 4
  max_steps: 0
  eval_steps: 1000
  patience: 0
  mixed_precision: auto
  saved_dtype: float16
  loader_workers: -1
  fit_filter: auto
  filter_samples: 1000
  seed: 0
generation:
  num_beams: 6
  num_clusters: 2
  candidate_pool: global
  beam_margin: 4.0
  no_repeat_ngram_size: 5
  length_penalty: 0.5
  early_stopping: false
  min_new_tokens: 2
  max_new_tokens: 12
choice:
  candidates: faithful
dull_filter:
  rule: rerank
  top_n: 10
  threshold: 0.0
  weight: 0.5
