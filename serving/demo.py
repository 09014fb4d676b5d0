"""The web page. A visitor's document and conversation live in their browser and come with each request."""

from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from ..replies.spans import GENERATED
from ..retrieval.documents.reading import read_document
from .comparison import search_by_cluster
from .handler import MOST_BEAMS, Handler
from .markup import Turn, conversation_html, document_html, facts_html, note_html, search_html

# System fonts, since Gradio's own themes fetch theirs from another site.
THEME = gr.themes.Base(primary_hue="emerald", font=["system-ui", "sans-serif"], font_mono=["monospace"])
CSS = """
mark.document, mark.history { color: inherit; border-radius: 3px; padding: 1px 0; }
mark.document { background: #34d39966; border-bottom: 2px solid #059669; }
mark.history { background: #38bdf855; border-bottom: 2px dotted #0284c7; }
.page, .turn { white-space: pre-wrap; overflow-wrap: anywhere; }
.page { line-height: 1.6; max-height: 540px; overflow-y: auto; }
.turn { width: fit-content; max-width: 90%; margin: 6px 0; padding: 7px 12px; border-radius: 12px; }
.turn.visitor { margin-left: auto; background: #94a3b833; }
.turn.model, .cluster { border: 1px solid var(--border-color-primary); }
.note, .score, .filtered .words { opacity: 0.7; }
.turn .note { margin: 2px 0 0; font-size: 0.85em; }
#refusal .note { color: var(--error-text-color); opacity: 1; }
#refusal:not(:has(.note)) { display: none; }
.cluster { margin: 8px 0; padding: 6px 10px; border-radius: 8px; }
.cluster h4 { margin: 0 0 4px !important; font-size: 0.9em; }
.option { display: flex; gap: 8px; padding: 2px 0; font-size: 0.9em; }
.option b:not(:empty) { margin-left: 6px; padding: 0 5px; border-radius: 6px; background: #94a3b844; }
.option .score { flex: 0 0 2.8em; text-align: right; }
.option .words { overflow-wrap: anywhere; }
.filtered .words { text-decoration: line-through; }
.chosen .words { font-weight: 600; }
"""
_HEADING = """
<h1>pgchat</h1>
<p>Chat about a document. Words are copied from <mark class="document">the document</mark>, copied from
<mark class="history">the conversation</mark>, or written by the model.</p>
"""
_ABOUT_COMPARING = (
    "Two searches answer your last message. Each candidate shows its log-probability, before any length "
    "penalty. A filtered one ranked above the reply and was passed over."
)
_NOTHING_COPIED = note_html("Nothing has been copied.")
_SHOW_FIRST_MARK = """() => setTimeout(() => {
    const page = document.querySelector("#marked .page"), mark = page?.querySelector("mark");
    if (mark) page.scrollTop += mark.getBoundingClientRect().top - page.getBoundingClientRect().top - 120;
}, 100)"""
# Every minute, uploads older than a minute go. Equal files share one copy, so none can go at once.
_UPLOAD_SWEEP = (60, 60)
# Gradio keeps a record of each visitor's page. Nothing here reads it, so a few will do.
_PAGES_KEPT = 8


# New values, by component.
Changes = dict[Any, Any]


def build_demo(handler: Handler, first_document: str) -> gr.Blocks:
    with gr.Blocks(
        title="pgchat", analytics_enabled=False, fill_width=True, delete_cache=_UPLOAD_SWEEP
    ) as demo:
        _Page(handler, first_document)
    demo.state_session_capacity = _PAGES_KEPT
    return demo


class _Page:
    """The components and what they do. All visitors share this object, so it holds nothing of theirs."""

    def __init__(self, handler: Handler, first_document: str) -> None:
        self.handler = handler
        gr.HTML(_HEADING)
        self.refusal = gr.HTML(elem_id="refusal")
        self.turns = gr.JSON([], visible=False)
        with gr.Row():
            with gr.Column(scale=1), gr.Tabs() as self.document_tabs:
                self._add_document(first_document)
            with gr.Column(scale=2):
                with gr.Tab("Chat"):
                    self._add_chat()
                with gr.Tab("Compare searches") as self.comparing:
                    self._add_comparison()
        self._connect()

    def _add_document(self, text: str) -> None:
        with gr.Tab("Document", id="edit"):
            self.document = gr.Textbox(text, label="Paste a document", lines=18, max_lines=18)
            self.upload = gr.UploadButton("Or upload a file")
        with gr.Tab("Copied words", id="marked"):
            self.marked = gr.HTML(_NOTHING_COPIED, elem_id="marked")

    def _add_chat(self) -> None:
        self.said = gr.HTML(conversation_html([]), elem_id="said", max_height=360, autoscroll=True)
        self.message = gr.Textbox(
            label="Your message", show_label=False, placeholder="Your message", submit_btn="Send"
        )
        with gr.Accordion("Retrieved facts"):
            self.facts = gr.HTML(facts_html([]), elem_id="facts", max_height=150)
        self.start_again = gr.Button("Start again", size="sm")

    def _add_comparison(self) -> None:
        settings = self.handler.chat.settings()
        beams = min(max(settings["num_beams"], 2), MOST_BEAMS)
        clusters = min(max(settings["num_clusters"], 2), beams)
        gr.HTML(note_html(_ABOUT_COMPARING))
        with gr.Row():
            self.beams = gr.Slider(2, MOST_BEAMS, beams, step=1, precision=0, label="Beams")
            self.clusters = gr.Slider(2, MOST_BEAMS, clusters, step=1, precision=0, label="Clusters")
        with gr.Row():
            self.plain = gr.HTML(elem_id="plain", min_width=240)
            self.clustered = gr.HTML(elem_id="clustered", min_width=240)

    def _connect(self) -> None:
        chat = [self.turns, self.said, self.marked, self.facts, self.plain, self.clustered, self.refusal]
        # Gradio's queue keeps a record of each event, and the handler makes its callers take turns anyway.
        self.message.submit(
            self.say,
            [self.document, self.turns, self.message],
            [*chat, self.message, self.document_tabs],
            queue=False,
            show_progress_on=self.message,
        ).then(None, js=_SHOW_FIRST_MARK)
        self.start_again.click(self.restart, None, chat, queue=False, show_progress="hidden")
        # Uploads do queue, as PDFium reads one file at a time.
        self.upload.upload(self.read, self.upload, [*chat, self.document], show_progress_on=self.document)
        gr.on(
            [self.comparing.select, self.beams.change, self.clusters.change],
            self.compare,
            [self.document, self.turns, self.beams, self.clusters],
            [self.plain, self.clustered, self.refusal],
            queue=False,
            trigger_mode="always_last",
            show_progress_on=self.clustered,
        )

    def say(self, document: str, turns: list[Turn], message: str) -> Changes:
        if not message.strip():
            return {self.refusal: ""}
        turns = [*turns, {"spans": [{"text": message, "source": GENERATED}]}]
        try:
            result = self.handler({"inputs": _sample(document, turns)})
        except ValueError as error:
            return {self.refusal: note_html(str(error))}
        turns.append({"spans": result["spans"], "grounded": result["grounded"]})
        return self.restart() | {
            self.turns: turns,
            self.said: conversation_html(turns),
            self.marked: document_html(document, result["spans"]),
            self.facts: facts_html(result["facts"]),
            self.message: "",
            self.document_tabs: gr.Tabs(selected="marked"),
        }

    def restart(self) -> Changes:
        return {
            self.turns: [],
            self.said: conversation_html([]),
            self.marked: _NOTHING_COPIED,
            self.facts: facts_html([]),
        } | dict.fromkeys([self.plain, self.clustered, self.refusal], "")

    def read(self, file: str) -> Changes:
        path = Path(file)
        try:
            return self.restart() | {self.document: read_document(path)}
        except (OSError, ValueError) as error:
            # The server's folders are none of the visitor's business.
            return {self.refusal: note_html(str(error).replace(str(path), path.name))}

    def compare(self, document: str, turns: list[Turn], beams: int, clusters: int) -> Changes:
        if not turns:
            return {self.plain: note_html("Send a message first.")}
        search = partial(search_by_cluster, self.handler, _sample(document, turns[:-1]), beams)
        try:
            return {
                self.plain: search_html("Plain beam search", *search(1)),
                self.clustered: search_html("Cluster beam search", *search(min(clusters, beams))),
                self.refusal: "",
            }
        except ValueError as error:
            return {self.refusal: note_html(str(error))}


def _sample(document: str, turns: list[Turn]) -> dict[str, Any]:
    history = ["".join(span["text"] for span in turn["spans"]) for turn in turns]
    return {"history": history, "document": document}
