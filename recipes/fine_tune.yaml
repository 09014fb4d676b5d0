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
# A model with a reader, on a few hundred questions. The reader overfits in a second pass.
# Most of the gain is the embedder's.
reader_training:
  batch_size: 16
  learning_rate: 0.0002
  pretrained_learning_rate: 0.00006
  frozen_layers: 1
  warmup_fraction: 0.1
  epochs: 1
  mixed_precision: bf16
  embedder_epochs: 4
