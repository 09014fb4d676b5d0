# The bundled checkpoint's first stage, which learns to read on public sets. bundled_stage2.yaml is the second.
# model_card.md gives the commands and credits the data.
mix:
  held_out_folders: [
    anki, carpentries, cfpb, creativecommons, curl, hackerbay, logingov, pretix, sudo,
    altusmetrum, bacula, evolution-calendar, evolution-mail, nextcloud]
  # Held-out questions marked unanswerable that their whole folder does answer. Model-labelled.
  left_out:
    anki/leeches.md: ["-311"]
    anki/media.md: ["-369", "-366"]
    anki/syncing.md: ["-384"]
    anki/troubleshooting.md: ["-352"]
    hackerbay/salary-and-leave.md: ["-812"]
    logingov/issues-creating-an-account.md: ["-87"]
    pretix/two-factor-authentication.md: ["-811"]
  held_out_share: 0.03
  files:
    questions/squad2_translated.train.jsonl.xz: {question: 30000}
    grounded/squad.train.jsonl.gz:
      {question: 4000, other_name: 800, mention: 200, more: 200, overview: 120, small_talk: 900}
    questions/squadshifts.train.jsonl.xz: {question: 7000}
    questions/natural_questions.train.jsonl.xz: {question: 5500, off_topic: 1200}
    questions/tydiqa.train.jsonl.xz: {question: 1800}
    questions/selqa.train.jsonl.xz: {question: 1500}
    questions/onestopqa.train.jsonl.xz: {question: 700}
    questions/doc2dial.train.jsonl.xz: {question: 1600}
    questions/doqa.train.jsonl.xz: {question: 7000}
    questions/quac.train.jsonl.xz: {question: 1600}
    questions/coqa.train.jsonl.xz: {question: 1400}
    questions/cookdial.train.jsonl.xz: {question: 500}
    questions/dstc9.train.jsonl.xz: {question: 1000}
    questions/dstc9_faq.train.jsonl.xz: {question: 1800}
    questions/productqa.train.jsonl.xz: {question: 2200}
    grounded/wizard_of_wikipedia.train.jsonl.gz: {remark: 1000}
  # Model-written.
  phrases:
    small_talk:
      - reply: Hello! What would you like to know?
        turns: [
          "Hi!", "Hello!", "Hey!", "Hey there!", "Hi there.", "Hello there.", "Good morning!", "Good afternoon.",
          "Good evening.", "Hiya!", "Hello, anyone there?", "Greetings.", "Morning!", "Howdy!", "Hi again.", "Yo.",
          "How are you?", "Hi, how are you?", "How's it going?", "Hey, what's up?", "Hello, I have a question."]
      - reply: You're welcome!
        turns: [
          "Thanks!", "Thank you.", "Thank you very much!", "Great, thanks.", "Thanks a lot!", "Cheers!", "Thx.",
          "That helps, thank you.", "Ok, thanks for your help!", "Perfect, thanks.", "Many thanks.", "Ty!",
          "Much appreciated.", "Brilliant, that's what I needed.", "Awesome, thank you so much!"]
      - reply: Goodbye!
        turns: [
          "Bye!", "Goodbye!", "See you later.", "Bye for now.", "Good night!", "That's all, bye.", "Thanks, bye!",
          "I have to go now.", "See you!", "Have a nice day.", "That's all for today.", "Take care."]
      - reply: I answer questions by quoting your documents.
        turns: [
          "Who are you?", "What are you?", "What can you do?", "Are you a bot?", "Can you help me?", "Help!",
          "Am I talking to a human?", "What's your name?", "What can I ask you?", "Are you an AI?"]
      - reply: Is there anything else you'd like to know?
        turns: [
          "Ok.", "Okay.", "I see.", "Got it.", "Cool.", "Great!", "Nice.", "Good to know.", "Alright.", "Hmm.",
          "Makes sense.", "Fair enough.", "Understood.", "Never mind.", "Sounds good."]
    openers: [
      "Hi,", "Hello!", "Hey,", "Hi there.", "Good morning,", "Thanks.", "Thanks, and", "Ok,", "Great, thank you.",
      "Got it.", "Quick question:", "Sorry,", "Can you help me?", "One more thing,"]
    overview: [
      "What is this about?", "What is this document about?", "What's it about?", "Summarize this.",
      "Give me a summary.", "What is the text about?", "What is this?", "What does this page cover?",
      "Can you summarise the document?", "What's the main point?", "What is this file for?", "Give me an overview."]
    more: [
      "Tell me more.", "Go on.", "What else?", "And then?", "Anything else?", "What happened next?", "More?",
      "Continue.", "Interesting, tell me more.", "What next?", "Can you say more about that?"]
    mentions: [
      "I love {}.", "I really like {}", "I'm interested in {}.", "{} sounds interesting.", "I've heard about {}.",
      "I'm curious about {}", "I was just reading about {}.", "I'm a big fan of {}!", "I don't know much about {}.",
      "I like {}.", "Let's talk about {}.", "I saw something about {} yesterday."]
data:
  retrieval: hybrid
  embedder: sentence-transformers/all-MiniLM-L6-v2
  max_history_tokens: 48
  max_fact_tokens: 150
  training_words: 135
model:
  reader: cross-encoder/ms-marco-MiniLM-L6-v2
  embedding_size: 64
  hidden_size: 96
  attention_size: 64
  span_continuation: true
  int8_storage: true
training:
  batch_size: 32
  learning_rate: 0.0015
  pretrained_learning_rate: 0.00013
  frozen_layers: 1
  warmup_fraction: 0.075
  decay_fraction: 0.3
  max_grad_norm: 3.0
  epochs: 1
  max_steps: 1500
  eval_steps: 1500
  patience: 0
  mixed_precision: bf16
  free_wording_share: 0.1
generation:
  num_beams: 16
  num_clusters: 4
  candidate_pool: global
  no_repeat_ngram_size: 0
  early_stopping: false
  min_new_tokens: 1
  max_new_tokens: 48
choice:
  candidates: faithful
  quoting: true
  word_cost: 0.0035
  min_confidence: 0.4
