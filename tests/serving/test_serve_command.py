import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import stranger
from desks import PAGES, QUESTION, Client, until, write_pages

from pgchat import load_pipeline, read_documents
from pgchat.cli.main import main

MANUAL = Path(__file__).parents[2] / "docs" / "serving.md"


@pytest.fixture
def checkpoint(chat, tmp_path):
    chat.save_pretrained(tmp_path / "model")
    return tmp_path / "model"


def test_the_command_serves_and_watches_a_folder_and_stops_at_ctrl_c(checkpoint, folder):
    command = [sys.executable, "-m", "pgchat.cli", "serve", folder, "--model", checkpoint, "--port", "0"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A shell's background jobs ignore this signal, and their children would inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, **options) as process:
        try:
            client = Client(process.stdout.readline().strip())
            assert client.address.startswith("http://127.0.0.1:")
            assert client.reply()["sources"][0]["name"] in PAGES
            write_pages(folder, {"new.txt": "The drum is in the cellar."})
            until(lambda: "new.txt" in client.ask("/page/about")[1]["documents"])

            heavy = client.send(
                "/reply", {"inputs": QUESTION | {"document": "The lamp is old.\n\n" * 500_000}}
            )
            client.reply()
            process.send_signal(signal.SIGINT)
            assert heavy.getresponse().status == 503
            assert process.communicate(timeout=60) == ("", "") and process.returncode == 130
        finally:
            signal.signal(signal.SIGINT, previous)
            process.kill()


def test_the_manual_s_clients_work(client, capsys, monkeypatch):
    manual = MANUAL.read_text(encoding="utf-8").replace("http://127.0.0.1:7860", client.address)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    exec(re.search(r"```python(.*?)```", manual, re.S)[1], {})
    assert "\n\nSource: " in capsys.readouterr().out
    if not shutil.which("curl"):
        pytest.skip("needs `curl` on PATH")
    command = shlex.split(re.search(r"^curl .*?(?=\n```)", manual, re.S | re.M)[0].replace("\\\n", ""))
    result = json.loads(subprocess.check_output([*command, "--noproxy", "*"]))
    assert result == client.ask("/reply", json.loads(command[-1]))[1] and result["reply"]


def test_a_port_in_use_or_a_missing_folder_gets_one_line(capsys, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", "--port", str(taken.getsockname()[1])]) == 1
    assert main(["serve", "--port", "0", "--document", str(tmp_path / "nowhere")]) == 1
    first, second = capsys.readouterr().err.splitlines()
    assert "cannot listen on 127.0.0.1" in first and "nowhere" in second


def test_an_exported_space_serves_without_pgchat(checkpoint, tmp_path):
    space = tmp_path / "space"
    assert main(["export", str(space), "--space", "--model", str(checkpoint)]) == 0
    assert "gradio" not in (space / "requirements.txt").read_text()
    code = """
import runpy
sys.path.insert(0, "model")
from handler import EndpointHandler
print(EndpointHandler("model")({"inputs": {"history": "Where?", "document": "It is here."}})["reply"])
del sys.path[0]
runpy.run_path("app.py")"""
    with stranger.start(code, space / "requirements.txt", tmp_path, space, PORT="0") as process:
        try:
            assert process.stdout.readline() == "It is here.\n"
            client = Client(process.stdout.readline().strip())
            assert client.address.startswith("http://127.0.0.1:")
            sample = QUESTION | {"document": read_documents(space / "documents")}
            assert sample | client.reply() == load_pipeline(space / "model", device="cpu")(sample)
            assert b"<title>pgchat" in client.fetch("/").content
        finally:
            process.terminate()
