# The ablation: the paper's architecture and decoding on CMU_DoG. The sources are shorter, the batches
# smaller and the steps larger than in paper.yaml, so that it trains on two CPU cores.
data:
  max_history_tokens: 80
  max_fact_tokens: 200
  min_response_tokens: 8
  max_response_tokens: 20
  embedding_table_size: 30000
training:
  batch_size: 32
  learning_rate: 0.002
  decay_fraction: 0.4
  epochs: 4
  eval_steps: 500
