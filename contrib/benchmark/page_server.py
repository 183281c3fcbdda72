"""Runs in the guest: serves a page and passes it questions. A question is a line to port 8001 with a number.

The page answers on that connection with the number, plus one, plus the clicks and keys that it has had. The blue of its
background is their count too.
"""

import socket

PAGE = b"""<!doctype html><title>Bench</title><body style="background: rgb(255 255 0)"><h1></h1><script>
let inputs = 0;
onclick = onkeydown = () => { document.body.style.background = `rgb(255 255 ${++inputs})`; };
(async () => {
  for (let answer = 0; ; ) {
    answer = Number(await (await fetch("/" + answer)).text()) + 1 + inputs;
    document.querySelector("h1").textContent = answer;
  }
})();
</script>"""


def serve() -> None:
    browser, questions = (socket.create_server(("127.0.0.1", port)) for port in (8000, 8001))
    asker = None
    while True:
        with browser.accept()[0] as request:
            path = request.recv(65536).partition(b" /")[2].partition(b" ")[0]
            body = PAGE
            if path.isdigit():
                if asker:
                    asker.sendall(path + b"\n")
                    asker.close()
                asker = questions.accept()[0]
                body = asker.recv(100)
            request.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\nCache-Control: no-store\r\n\r\n" + body)


if __name__ == "__main__":
    serve()
