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
training:
  batch_size: 32
  accumulation_steps: 1
  learning_rate: 0.004
  decay_fraction: 0.5
  max_grad_norm: 2.0
  epochs: 14
  max_steps: 12
  eval_steps: 4
  patience: 0
  mixed_precision: auto
  saved_dtype: float32
  loader_workers: -1
  fit_filter: never
  filter_samples: 30
  seed: 0
generation:
  num_beams: 6
  num_clusters: 2
  min_new_tokens: 2
  max_new_tokens: 12
choice:
  candidates: all
dull_filter:
  rule: threshold
  top_n: 10
  threshold: 0
  weight: 0.5
