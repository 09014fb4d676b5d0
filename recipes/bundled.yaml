# The bundled checkpoint, sized to fit in 40 MB. model_card.md gives the commands and credits the data.
mix:
  held_out_share: 0.03
  # The most rows of each kind to make from each file.
  files:
    squad.train.jsonl.gz:
      question: 54000
      follow_up: 24000
      keywords: 14000
      unanswerable: 14000
      more: 2000
      overview: 2000
      courtesy: 6000
    fairytaleqa.train.jsonl.gz: {question: 4000, follow_up: 1000, unanswerable: 500}
    wizard_of_wikipedia.train.jsonl.gz: {discussion: 8000}
    wizard_of_internet.train.jsonl.gz: {discussion: 2000, small_talk: 2500}
    personachat.train.jsonl.gz: {small_talk: 8000, greeted_talk: 5000, parting: 1500}
  # Model-written.
  phrases:
    frames: [
      "{}", "{}?", "Can I {}?", "Can we {}?", "How do I {}?", "How can I {}?", "Do I need {}?", "Should I {}?",
      "Is there {}?", "Are there {}?", "Is {}?", "Are {}?", "Does it {}?", "Do you {}?", "What about {}?",
      "And {}?", "Tell me about {}.", "What is {}?", "What does it say about {}?", "What if I {}?",
      "What happens if {}?", "Where can I {}?", "When can I {}?", "When is {}?", "How much is {}?",
      "How long does {} take?", "Who do I {}?", "What should I do if {}?", "I want to know about {}.",
      "I need {}.", "Hi, what is {}?", "Thanks. What about {}?", "Why {}?", "How many {} do I get?"]
    no_answer: ["I can't find that in the document.", "Sorry, I don't see an answer to that."]
    overview: [
      "What is this about?", "What is this document about?", "What's it about?", "Summarize this.",
      "Give me a summary.", "What is the text about?", "What is this?", "Tell me about it.", "What happened?",
      "Can you summarise the document?", "What's the main point?", "What does the page say?"]
    more: [
      "Tell me more.", "Go on.", "What else?", "And then?", "Anything else?", "What happened next?", "More?",
      "Continue.", "Interesting, tell me more.", "What next?", "Can you say more about that?", "Really?"]
    greeting: [
      "Hi", "Hi!", "Hello", "Hello!", "Hey", "Hey there!", "Hi there", "Hello there.", "Good morning!",
      "Good afternoon.", "Good evening", "Hiya", "Hello, anyone there?", "Greetings"]
    greeting_reply: ["Hello! What would you like to know?", "Hi there! How can I help?"]
    wellbeing: [
      "How are you?", "Hi, how are you?", "Hello, how are you today?", "How's it going?", "Hey, what's up?",
      "How are you doing?", "Good morning, how is your day?"]
    wellbeing_reply: ["Hello! I'm well, thanks. How are you?", "Hi! Doing fine, thank you. And you?"]
    thanks: [
      "Thanks", "Thanks!", "Thank you.", "Thank you very much!", "Great, thanks.", "Thanks a lot", "Cheers",
      "That helps, thank you.", "Ok, thanks for your help!", "Perfect, thanks"]
    thanks_reply: ["You're welcome!", "Glad to help."]
    farewell: [
      "Bye", "Goodbye!", "See you later.", "Bye for now", "Good night!", "That's all, bye.", "Thanks, bye!",
      "I have to go now."]
    farewell_reply: ["Goodbye!", "Bye, have a nice day!"]
    identity: ["Who are you?", "What are you?", "What can you do?", "Are you a bot?", "Can you help me?", "Help"]
    identity_reply: ["I'm a small chatbot. Ask me about your document.", "I answer questions about a document."]
    assent: ["Ok", "Okay.", "I see.", "Got it.", "Cool", "Great!", "Nice.", "Good to know.", "I'm fine, thanks."]
    assent_reply: ["Is there anything you'd like to ask?", "What shall we talk about?"]
data:
  vocab_size: 2000
  vocabulary_from: uncopied
  embedding_table_size: 54000
  max_history_tokens: 50
  max_fact_tokens: 200
  retrieval: latest_turn
  min_response_tokens: 2
  max_response_tokens: 44
model:
  match_features: true
  span_continuation: true
training:
  batch_size: 64
  learning_rate: 0.002
  decay_fraction: 0.5
  epochs: 3
  eval_steps: 500
  patience: 0
  saved_dtype: float16
generation:
  num_beams: 8
  num_clusters: 2
  candidate_pool: global
  beam_margin: 4.0
  no_repeat_ngram_size: 5
  length_penalty: 0.5
  early_stopping: false
  min_new_tokens: 2
  max_new_tokens: 48
choice:
  candidates: faithful
