"""As much of the Hub's HTTP interface as the real clients need to push a repo and load it."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from fnmatch import fnmatch
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import yaml

TOKEN = "hf_loopback"


@dataclass
class Repo:
    settings: dict
    files: dict[str, bytes] = field(default_factory=dict)

    @property
    def is_private(self):
        return self.settings.get("visibility") == "private" or self.settings.get("private") is True

    @property
    def commit(self):
        return hashlib.sha1(repr(sorted(self.files.items())).encode()).hexdigest()


class LoopbackHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Requests)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos: dict[str, Repo] = {}
        self.large_files: dict[str, bytes] = {}


class Requests(BaseHTTPRequestHandler):
    def answer(self):
        path = unquote(urlsplit(self.path).path)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        repo = r"(\w+/[\w-]+)"
        routes = {
            r"/api/repos/create": self.create,
            r"/api/validate-yaml": self.validate,
            rf"/api/\w+/{repo}/preupload/main": self.preupload,
            rf"(?:/spaces)?/{repo}\.git/info/lfs/objects/batch": self.plan_large_files,
            r"/large/(\w+)": self.keep_large_file,
            rf"/api/\w+/{repo}/commit/main": self.commit,
            rf"/api/\w+/{repo}/tree/\w+(?:/(.*))?": self.tree,
            rf"/api/\w+/{repo}(?:/revision/\w+)?": self.describe,
            rf"/{repo}/resolve/\w+/(.+)": self.resolve,
        }
        if self.command == "POST" and self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self.send({"error": "Invalid credentials"}, 401)
        for pattern, route in routes.items():
            if found := re.fullmatch(pattern, path):
                return route(*found.groups())
        return self.send({}, 404)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def create(self):
        settings = json.loads(self.body)
        name = f"{settings['organization']}/{settings['name']}"
        status = 409 if name in self.server.repos else 200
        self.server.repos.setdefault(name, Repo(settings))
        self.send({"url": f"{self.server.url}/{'spaces/' * (settings.get('type') == 'space')}{name}"}, status)

    def validate(self):
        yaml.safe_load(json.loads(self.body)["content"].split("\n---\n")[0])
        self.send({})

    def preupload(self, name):
        files = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if fnmatch(path, "*.safetensors") else "regular" for path in files}
        self.send(
            {"files": [{"path": path, "uploadMode": modes[path], "shouldIgnore": False} for path in files]}
        )

    def plan_large_files(self, name):
        objects = [
            file | {"actions": {"upload": {"href": f"{self.server.url}/large/{file['oid']}"}}}
            for file in json.loads(self.body)["objects"]
        ]
        self.send({"transfer": "basic", "objects": objects})

    def keep_large_file(self, oid):
        self.server.large_files[oid] = self.body
        self.send({})

    def commit(self, name):
        repo = self.server.repos[name]
        for line in map(json.loads, self.body.splitlines()):
            kind, file = line["key"], line["value"]
            if kind == "file":
                repo.files[file["path"]] = base64.b64decode(file["content"])
            elif kind == "lfsFile":
                repo.files[file["path"]] = self.server.large_files[file["oid"]]
            elif kind == "deletedFile":
                del repo.files[file["path"]]
        self.send({"commitUrl": f"{self.server.url}/{name}/commit/{repo.commit}", "commitOid": repo.commit})

    def tree(self, name, folder):
        files = {
            path: data
            for path, data in self.server.repos[name].files.items()
            if path.startswith(folder or "")
        }
        self.send(
            [
                {"type": "file", "path": path, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                for path, data in files.items()
            ]
        )

    def describe(self, name):
        repo = self.server.repos[name]
        self.send({"id": name, "sha": repo.commit, "siblings": [{"rfilename": path} for path in repo.files]})

    def resolve(self, name, path):
        repo = self.server.repos[name]
        headers = {"X-Repo-Commit": repo.commit}
        if path not in repo.files:
            return self.send({}, 404, headers | {"X-Error-Code": "EntryNotFound"})
        return self.send(
            repo.files[path], 200, headers | {"ETag": hashlib.sha1(repo.files[path]).hexdigest()}
        )

    def send(self, content, status=200, headers=None):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def log_message(self, *_):
        pass
