"""The web page. A visitor's document and conversation live in their browser and come with each request."""

from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from ..rendering_pgchat import GENERATED
from ..retrieval.documents import read_document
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
.note, .score, .filtered .words { color: var(--body-text-color-subdued) !important; }
.turn .note { margin: 2px 0 0; font-size: 0.85em; }
.cluster { margin: 8px 0; padding: 6px 10px; border-radius: 8px; }
.cluster h4 { margin: 0 0 4px !important; font-size: 0.9em; }
.option { display: flex; gap: 8px; font-size: 0.9em; }
.option .score { flex: 0 0 2.8em; text-align: right; }
.option .words { flex: 1; overflow-wrap: anywhere; }
.filtered .words { text-decoration: line-through; }
.chosen .words { font-weight: 600; }
"""
_HEADING = """
<h1>pgchat</h1>
<p>Chat about a document. Words are copied from <mark class="document">the document</mark>, copied from
<mark class="history">the conversation</mark>, or written by the model.</p>
"""
_ABOUT_COMPARING = (
    "Two searches answer your last message. Each candidate has its log-probability; "
    "a filtered one ranked above the reply and was passed over."
)
_SHOW_FIRST_MARK = """() => setTimeout(() => {
    const page = document.querySelector("#marked .page"), mark = page?.querySelector("mark");
    if (mark) page.scrollTop += mark.getBoundingClientRect().top - page.getBoundingClientRect().top - 120;
}, 100)"""
# Every minute, uploads older than a minute go. Equal files share one copy, so none can go at once.
_UPLOAD_SWEEP = (60, 60)
# Gradio keeps a record of each visitor's page. Nothing here reads it, so a few will do.
_PAGES_KEPT = 32


def build_demo(handler: Handler, first_document: str) -> gr.Blocks:
    actions = _Actions(handler)
    with gr.Blocks(title="pgchat", analytics_enabled=False, delete_cache=_UPLOAD_SWEEP) as demo:
        gr.HTML(_HEADING)
        turns = gr.JSON([], visible=False)
        with gr.Row():
            with gr.Column(scale=2), gr.Tabs() as document_tabs:
                with gr.Tab("Document", id="edit"):
                    document = gr.Textbox(first_document, label="Paste a document", lines=20, max_lines=20)
                    upload = gr.UploadButton("Or upload a file")
                with gr.Tab("Copied words", id="marked"):
                    marked = gr.HTML(note_html("Nothing has been copied."), elem_id="marked")
            with gr.Column(scale=3):
                with gr.Tab("Chat"):
                    said = gr.HTML(conversation_html([]), elem_id="said", max_height=360, autoscroll=True)
                    message = gr.Textbox(label="Your message", container=False, submit_btn="Send")
                    with gr.Accordion("Retrieved facts"):
                        facts = gr.HTML(facts_html([]), elem_id="facts", max_height=170)
                    restart = gr.Button("Start again", size="sm")
                with gr.Tab("Compare searches") as comparing:
                    gr.HTML(note_html(_ABOUT_COMPARING))
                    with gr.Row():
                        beams, clusters = _search_sliders(handler.chat.settings())
                    with gr.Row():
                        columns = [gr.HTML(elem_id=name, min_width=240) for name in ("plain", "clustered")]

        view = [turns, said, marked, facts]
        message.submit(actions.say, [document, turns, message], [*view, message, document_tabs]).then(
            None, js=_SHOW_FIRST_MARK
        )
        restart.click(actions.restart, None, view)
        upload.upload(actions.read, upload, [document, *view])
        triggers = [comparing.select, beams.change, clusters.change]
        gr.on(
            triggers, actions.compare, [document, turns, beams, clusters], columns, trigger_mode="always_last"
        )
    demo.state_session_capacity = _PAGES_KEPT
    return demo


def _search_sliders(settings: dict[str, Any]) -> tuple[gr.Slider, gr.Slider]:
    beams = min(max(settings["num_beams"], 2), MOST_BEAMS)
    clusters = min(max(settings["num_clusters"], 2), beams)
    return (
        gr.Slider(2, MOST_BEAMS, beams, step=1, precision=0, label="Beams"),
        gr.Slider(2, MOST_BEAMS, clusters, step=1, precision=0, label="Clusters"),
    )


class _Actions:
    """What the page's controls do. Each returns the new values of the components that it is wired to."""

    def __init__(self, handler: Handler) -> None:
        self.handler = handler

    def say(self, document: str, turns: list[Turn], message: str) -> Any:
        if not message.strip():
            return gr.skip()
        turns = [*turns, {"spans": [{"text": message, "source": GENERATED}]}]
        with _refusals_shown():
            result = self.handler({"inputs": _sample(document, turns)})
        turns.append({"spans": result["spans"], "grounded": result.get("grounded")})
        marked, facts = document_html(document, result["spans"]), facts_html(result["facts"])
        return turns, conversation_html(turns), marked, facts, "", gr.Tabs(selected="marked")

    def restart(self) -> tuple[Any, ...]:
        return [], conversation_html([]), note_html("Nothing has been copied."), facts_html([])

    def read(self, file: str) -> tuple[Any, ...]:
        with _refusals_shown(hide=f"{Path(file).parent}/"):
            return read_document(Path(file)), *self.restart()

    def compare(self, document: str, turns: list[Turn], beams: int, clusters: int) -> list[str]:
        if not turns:
            return [note_html("Send a message first."), ""]
        sample = _sample(document, turns[:-1])
        searches = {"Plain beam search": 1, "Cluster beam search": min(clusters, beams)}
        with _refusals_shown():
            return [
                search_html(title, *search_by_cluster(self.handler, sample, beams, count))
                for title, count in searches.items()
            ]


def _sample(document: str, turns: list[Turn]) -> dict[str, Any]:
    history = ["".join(span["text"] for span in turn["spans"]) for turn in turns]
    return {"history": history, "document": document}


@contextmanager
def _refusals_shown(hide: str = "") -> Iterator[None]:
    """Tell the visitor what was wrong with their input, without the server's folder `hide`."""
    try:
        yield
    except (OSError, ValueError) as error:
        # Gradio shows the message as HTML.
        raise gr.Error(escape(str(error).replace(hide, "")), print_exception=False) from error
