"""Who can connect, directly and behind a proxy."""

import json
import re

import httpx
import pytest
from PIL import Image

from tests.support import free_port, plain
from tests.web.browsers import eventually, in_chromium, program
from tests.web.serving import api, get, is_listening, running


def test_other_sites_and_odd_requests_are_refused(start):
    url = start(duels := plain()).owner
    answer = {"browser": "b", "duel": api(url, "duel").json()["duel"], "verdict": 0}
    with httpx.Client(base_url=url, trust_env=False, timeout=90) as client:
        for headers in ({"Origin": "http://other.example"}, {"Host": "other.example"}, {"Sec-Fetch-Site": "same-site"}):
            assert client.post("api/answer", json=answer, headers=headers).status_code == 403
        assert client.post("api/answer", content=json.dumps(answer)).status_code == 415
        assert client.post("api/answer", json=answer | {"judge": "x" * 5000}).status_code == 413
        for odd in ({"verdict": 2}, {"verdict": -1}, {"verdict": True}, {"verdict": None}, {"broken": [0]}):
            assert client.post("api/answer", json=answer | odd).status_code == 400
        assert client.post("api/answer", json=answer | {"duel": "another"}).status_code == 409
        for path in ("media/..%2F..%2Fpyproject.toml", "static/..%2Fapp.py", "media/none", "downloads/run.json"):
            assert client.get(path).status_code == 404
        assert duels.history == []
        assert client.post("api/answer", json=answer).status_code == 200


@in_chromium
def test_any_other_address_needs_the_secret(start, visit):
    url = re.sub("//[^:]+", "//127.0.0.1", start(duels := plain(), host="0.0.0.0").owner)
    bare = url.partition("?")[0]
    assert [get(bare).status_code, get(f"{bare}?key=wrong").status_code, get(bare, "results").status_code] == [403] * 3
    assert api(bare, "duel").status_code == 403
    visit(url).press("←")
    assert len(duels.history) == 1


NGINX = """
daemon off; master_process off; pid pid; error_log stderr; events {}
http {
  access_log off;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server { listen 127.0.0.1:%d; location /lab/test/ { %s } }
}
"""
PROXIES = {
    "as the docs advise": "proxy_pass http://127.0.0.1:%d/;",
    "with the host and the whole path": "proxy_pass http://127.0.0.1:%d; proxy_set_header Host $http_host;",
}


@pytest.mark.parametrize(("engine", "proxy"), list(zip(["firefox", "chromium"], PROXIES, strict=True)))
@pytest.mark.slow
def test_behind_nginx(proxy, tmp_path, start, visit):
    outer, inner = free_port(), free_port()
    (tmp_path / "nginx.conf").write_text(NGINX % (outer, PROXIES[proxy] % inner))
    address = f"http://localhost:{outer}/lab/test"
    links = start(duels := plain(), lambda setting: Image.new("RGB", (40, 30)), port=inner, public_url=address)
    with running([program("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]):
        eventually(lambda: is_listening(address))
        assert get(f"{address}/").status_code == 403, "The proxy's visitors are not taken for the owner."
        judge = visit(links.judge)
        judge.press("←")
        assert (len(duels.history), judge.each("img", "node.naturalWidth")) == (1, [40, 40])
        owner = visit(links.owner).ready()
        owner.click("Results")
        owner.sees(links.judge)
        assert httpx.get(owner.control("Answers as CSV").get_property("href"), trust_env=False).text.count("\n") == 4


def test_a_proxy_without_public_url_is_told_what_is_missing(start):
    assert "public_url=" in get(start(plain()).owner, headers={"Host": "lab.example"}).text
