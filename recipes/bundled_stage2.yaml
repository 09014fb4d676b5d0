# The bundled checkpoint's second stage, for --init-from the first. It dwells on what the first gets wrong:
# changes of topic, questions about another name, and short remarks.
extends: bundled
mix:
  seed: 1
  new_topic_share: 0.35
  files:
    questions/pages.train.jsonl.xz: {question: 2000, overview: 60, small_talk: 260}
    questions/squad2_translated.train.jsonl.xz: {question: 300}
    grounded/squad.train.jsonl.gz: {question: 250, other_name: 350, mention: 160, more: 30}
    questions/natural_questions.train.jsonl.xz: {question: 100, off_topic: 100}
    questions/doc2dial.train.jsonl.xz: {question: 80}
    questions/doqa.train.jsonl.xz: {question: 250}
    questions/quac.train.jsonl.xz: {question: 100}
    questions/dstc9.train.jsonl.xz: {question: 100}
    grounded/wizard_of_wikipedia.train.jsonl.gz: {remark: 150}
training:
  learning_rate: 0.001
  pretrained_learning_rate: 0.00004
  warmup_fraction: 0.1
  decay_fraction: 0.8
  max_steps: 0
  embedder_epochs: 0
