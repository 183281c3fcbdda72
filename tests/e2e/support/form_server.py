"""Runs in a desktop. Serves pages that show in one block of colour what has been done to them."""

import http.server
import pathlib
import time
import urllib.parse

# The block's colour is the sum of the field's characters, the number of clicks, and the number of drops.
FORM = """<!doctype html><title>Form</title>
<style>body > *, form > * { position: fixed; left: 100px; width: 400px; height: 60px; font-size: 30px }</style>
<form method=post>
  <input id=word name=word autocomplete=off style="top: 20px">
  <button style="top: 100px">Send</button>
</form>
<button id=ask style="top: 180px">Ask the server</button>
<div id=card draggable=true style="top: 260px; background: #fc0">Card</div>
<div id=tray style="top: 260px; left: 870px; width: 60px; background: #ccc">Tray</div>
<a href=/spinner style="top: 340px">Spinner</a><a href=/video style="top: 420px">Video</a>
<div id=block style="top: 20px; left: 700px; height: 200px"></div>
<script>
let clicks = 0, drops = 0;
function show() {
  const sum = [...word.value].reduce((sum, c) => sum + c.charCodeAt(), 0) % 256;
  block.style.background = `rgb(${sum}, ${clicks}, ${drops})`;
}
word.oninput = show;
word.onclick = () => { clicks++; show() };
ask.onclick = () => fetch("/slowly").then(() => { clicks++; show() });
card.ondragstart = event => event.dataTransfer.setData("text/plain", "card");
tray.ondragenter = tray.ondragover = event => event.preventDefault();
tray.ondrop = event => { event.preventDefault(); drops++; show() };
show();
</script>"""
SENT = "<!doctype html><title>Sent</title><body style='background: rgb(0, 200, 0)'><h1>Thank you</h1>"
SPINNER = """<!doctype html><title>Spinner</title><style>@keyframes turn { to { rotate: 360deg } }</style>
<div style="width: 24px; height: 24px; margin: 99px; border-top: 4px solid; animation: turn 1s linear infinite">"""
VIDEO = """<!doctype html><title>Video</title><video id=video autoplay muted width=320></video><script>
const canvas = document.createElement("canvas"), pen = canvas.getContext("2d");
video.srcObject = canvas.captureStream();
setInterval(() => { pen.fillStyle = `hsl(${Date.now() % 360} 99% 50%)`; pen.fillRect(0, 0, 300, 150) }, 40);
</script>"""


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self, page):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(page.encode())

    def do_GET(self):
        until = time.thread_time() + 0.4 * (self.path == "/slowly")
        while time.thread_time() < until:
            pass
        self.answer({"/spinner": SPINNER, "/video": VIDEO}.get(self.path, FORM))

    def do_POST(self):
        form = urllib.parse.parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        pathlib.Path("sent").write_text(form.get("word", [""])[0])
        self.answer(SENT)


http.server.ThreadingHTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
