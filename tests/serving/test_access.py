from http.cookies import SimpleCookie

import pytest
from desks import QUESTION, serving

from pgchat.serving.access import Access

SITE = "https://intranet.example"
ROUTES = {
    "/": None,
    "/static/index.html": None,
    "/openapi.json": None,
    "/v1/models": None,
    "/page/about": None,
    "/page/document?name=house.md": None,
    "/page/read?name=a.txt": b"The key is here.",
    "/page/ask": QUESTION,
    "/page/compare": QUESTION | {"beams": 2, "clusters": 2},
    "/reply": {"inputs": QUESTION},
    "/v1/chat/completions": {"messages": [{"role": "user", "content": "Where?"}]},
}


def statuses(client, headers):
    return {client.fetch(path, body, headers).status for path, body in ROUTES.items()}


def test_loopback_refuses_other_names_and_other_sites(client):
    for headers in ({}, {"Host": "localhost:80"}, {"Host": "[::1]:7860"}, {"Origin": client.address}):
        assert statuses(client, headers) == {200}, headers
    for headers in (
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Origin": SITE},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"},
    ):
        assert statuses(client, headers) == {403}, headers
    link = client.fetch("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"})
    assert link.status == 200 and link.headers["Content-Security-Policy"].endswith("frame-ancestors 'self'")


def test_a_proxy_s_name_and_a_site_can_be_admitted(chat, folder):
    access = Access.of("127.0.0.1", ["Help.example"], [f"{SITE}:443/"])
    with serving(chat, folder, access) as client:
        assert statuses(client, {"Host": "help.example:8443", "Origin": "https://help.example:8443"}) == {200}
        assert statuses(client, {"Origin": "https://help.example"}) == {200}  # the proxy rewrote the host
        assert statuses(client, {"Origin": "https://other.example"}) == {403}
        response = client.fetch("/v1/models", headers={"Origin": SITE, "Sec-Fetch-Site": "cross-site"})
        assert (response.status, response.headers["Access-Control-Allow-Origin"]) == (200, SITE)


def test_a_key_guards_everything_but_health(chat, folder):
    access = Access(is_loopback=False, origins=(SITE,), key="sésame+1")
    with serving(chat, folder, access) as client:
        assert client.ask("/health", headers={"Host": "any.example"}) == (200, {"status": "ok"})
        assert client.fetch("/health", method="HEAD").status == 200
        for headers in (
            {},
            {"Authorization": "Bearer "},
            {"Authorization": "Bearer s"},
            {"Cookie": f"{access.cookie_name}="},
        ):
            assert statuses(client, headers) == {401}, headers
        assert statuses(client, {"Authorization": "Bearer sésame+1"}) == {200}
        preflight = {"Origin": SITE, "Access-Control-Request-Method": "POST"}
        assert client.fetch("/reply", headers=preflight, method="OPTIONS").status == 200

        assert client.fetch("/", b"key=wrong").status == 401
        cookie = client.fetch("/", b"key=s%C3%A9same%2B1").headers["Set-Cookie"]
        assert "HttpOnly" in cookie and "same+1" not in cookie
        assert statuses(client, {"Cookie": cookie.partition(";")[0]}) == {200}
        assert statuses(client, {"Cookie": cookie.partition(";")[0], "Origin": "https://other.example"}) == {
            403
        }


def test_signing_in_to_a_second_server_on_the_host_keeps_the_first_open(chat, folder):
    with (
        serving(chat, folder, Access(key="one")) as first,
        serving(chat, folder, Access(key="two")) as second,
    ):
        jar = SimpleCookie()
        jar.load(first.fetch("/", b"key=one").headers["Set-Cookie"])
        jar.load(second.fetch("/", b"key=two").headers["Set-Cookie"])
        headers = {"Cookie": "; ".join(f"{name}={cookie.value}" for name, cookie in jar.items())}
        assert [client.fetch("/", headers=headers).status for client in (first, second)] == [200, 200]


def test_any_other_address_gets_a_key_unless_the_owner_says_no(monkeypatch, capsys):
    assert Access.of("127.0.0.1").key is Access.of("::1").key is Access.of("0.0.0.0", no_key=True).key is None
    monkeypatch.setenv("PGCHAT_API_KEY", "")
    keys = {Access.of(address).key for address in ("0.0.0.0", "::", "192.0.2.1")}
    printed = capsys.readouterr().err
    assert len(keys) == 3 and all(len(key) >= 32 and key in printed for key in keys)
    monkeypatch.setenv("PGCHAT_API_KEY", "sesame")
    assert Access.of("0.0.0.0").key == Access.of("127.0.0.1").key == "sesame"
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("flags", [{"hosts": [SITE]}, {"origins": ["intranet.example"]}, {"origins": ["*"]}])
def test_a_name_that_could_never_match_is_refused(flags):
    with pytest.raises(ValueError, match=r"--allow-\w+ takes"):
        Access.of("127.0.0.1", **flags)


def test_only_the_folder_s_documents_are_served(client, folder):
    (folder.parent / "outside.txt").write_text("The ring is outside.")
    (folder / "link.txt").symlink_to(folder.parent / "outside.txt")
    (folder / ".hidden.txt").write_text("The ring is hidden.")
    client.desk.refresh()
    assert client.ask("/page/about")[1]["documents"] == ["house.md", "boats/red.md"]
    for name in ("link.txt", ".hidden.txt", "../outside.txt", folder / "house.md"):
        assert client.fetch(f"/page/document?name={name}").status == 404
    assert client.fetch("/static/..%2Fserver.py").status == 404
