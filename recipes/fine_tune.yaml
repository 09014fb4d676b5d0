# For --init-from. Sizes, retrieval and decoding stay the checkpoint's.
data:
  embedding_table_size: 20000
# A model without a reader, on a few thousand replies.
training:
  batch_size: 32
  learning_rate: 0.001
  decay_fraction: 0.7
  epochs: 4
  eval_steps: 200
# A model with a reader, on a few hundred questions. The rates are low so that it keeps what it knows.
reader_training:
  batch_size: 16
  learning_rate: 0.0002
  pretrained_learning_rate: 0.00003
  frozen_layers: 1
  warmup_fraction: 0.1
  epochs: 3
  embedder_epochs: 2
