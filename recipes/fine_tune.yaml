# For --init-from, on a few thousand replies. The sizes and the decoding settings stay the checkpoint's.
data:
  embedding_table_size: 20000
training:
  batch_size: 32
  learning_rate: 0.001
  decay_fraction: 0.7
  epochs: 2
  eval_steps: 200
