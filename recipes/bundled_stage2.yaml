# The bundled checkpoint's second stage, for --init-from the first. It learns everyday questions about folders,
# and meets the public sets again so that it keeps them.
extends: bundled
mix:
  seed: 1
  new_topic_share: 0.25
  files:
    questions/pages.train.jsonl.xz: {question: 13000, overview: 200, small_talk: 500}
    questions/written.train.jsonl: {question: 14000, small_talk: 200}
    questions/squad2_translated.train.jsonl.xz: {question: 9000}
    grounded/squad.train.jsonl.gz: {question: 1000, other_name: 500, mention: 250, more: 120}
    questions/squadshifts.train.jsonl.xz: {question: 2000}
    questions/natural_questions.train.jsonl.xz: {question: 1200, off_topic: 400}
    questions/tydiqa.train.jsonl.xz: {question: 400}
    questions/selqa.train.jsonl.xz: {question: 400}
    questions/onestopqa.train.jsonl.xz: {question: 300}
    questions/doc2dial.train.jsonl.xz: {question: 1600}
    questions/doqa.train.jsonl.xz: {question: 3500}
    questions/quac.train.jsonl.xz: {question: 1400}
    questions/coqa.train.jsonl.xz: {question: 600}
    questions/cookdial.train.jsonl.xz: {question: 200}
    questions/dstc9.train.jsonl.xz: {question: 500}
    questions/dstc9_faq.train.jsonl.xz: {question: 700}
    questions/productqa.train.jsonl.xz: {question: 900}
    grounded/wizard_of_wikipedia.train.jsonl.gz: {remark: 700}
training:
  learning_rate: 0.001
  pretrained_learning_rate: 0.0001
  warmup_fraction: 0.05
  decay_fraction: 0.9
  max_steps: 0
  eval_steps: 2000
  embedder_epochs: 2
  embedder_rows: named
  embedder_share: 0.7
