"""Requests on other kernels, whose verifiers are stricter and which place uprobes one by one."""

import vm


class Requests(vm.GuestTest):
    commands = ["flow", "stacksample"]
    programs = ["openssl"]
    scenarios = {
        "plain": """
            mkdir cgi-bin
            printf '#!/bin/sh\\nsleep 0.5; echo; echo done' >cgi-bin/nap
            chmod +x cgi-bin/nap
            httpd -p 127.0.0.1:8080
            url=http://127.0.0.1:8080/cgi-bin/nap
            flow --requests --json -o out -- wget -qO/dev/null "$url?hunter2"
            stacksample record db --requests -- wget -qO/dev/null $url 2>recorded
        """,
        "tls": """
            export OPENSSL_CONF=/dev/null
            openssl req -x509 -newkey ed25519 -nodes -subj /CN=a -keyout key -out cert
            openssl s_server -www -accept 127.0.0.1:8443 -key key -cert cert >server &
            wait_until grep -q ACCEPT server
            printf 'GET /status HTTP/1.0\\r\\n\\r\\n' |
                flow --requests -c --json -o out -- openssl s_client -quiet 127.0.0.1:8443 || true
        """,
    }

    def test_a_client_that_waits(self):
        result = self.result("plain")
        (request,) = (line for line in result.json_lines("out") if line["type"] == "request")
        self.assertEqual((request["label"], request["status"]), ("GET /cgi-bin/nap", 200))
        self.assertGreater(request["why"]["asleep_ns"], 0.4e9)
        wait = next(stack for stack in request["stacks"] if stack["kind"] == "wait")
        self.assertEqual(wait["woken_by"]["kind"], "thread")
        self.assertIn("1 request, 0 unanswered, 0 unpaired", result.text("recorded"))

    def test_tls(self):
        row, summary, _ = self.result("tls").json_lines("out")
        self.assertEqual((row["label"], row["count"]), ("GET /status", 1))
        self.assertEqual(summary["unread"]["tls"]["connections"], 0)
