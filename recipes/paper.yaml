# Tam et al. 2019, Table 2. Sizes that the paper leaves out are explained in docs/model.md.
data:
  vocab_size: 100000
  min_count: 5
  embedding_table_size: 200000
  max_history_tokens: 200
  max_fact_tokens: 500
  min_response_tokens: 8
  max_response_tokens: 20
model:
  embedding_size: 300
  hidden_size: 150
  attention_size: 300
training:
  batch_size: 128
  learning_rate: 0.0005
  max_grad_norm: 2.0
generation:  # diversity and warm_start are left off, so that the search is Algorithm 1
  num_beams: 50
  num_clusters: 10
  candidate_pool: per_beam
  no_repeat_ngram_size: 2
  length_penalty: 0.0
  early_stopping: true
  min_new_tokens: 8
  max_new_tokens: 20
  projection: float32
dull_filter:
  rule: threshold
  threshold: -35.0
