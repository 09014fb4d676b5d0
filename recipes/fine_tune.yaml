# For --init-from, on a few thousand replies. Sizes, retrieval and decoding stay the checkpoint's.
data:
  embedding_table_size: 20000
training:
  batch_size: 32
  learning_rate: 0.001
  decay_fraction: 0.7
  epochs: 4
  eval_steps: 200
