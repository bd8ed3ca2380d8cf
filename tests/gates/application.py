"""An application that uses the official SDKs, with the proxy as their base URL."""

import ssl

import anthropic
import httpx
import httpx2
import openai

HELLO = [{"role": "user", "content": "A private question"}]
CHAT = {"model": "gpt-4o", "messages": HELLO, "max_tokens": 1000}
RESPONSE = {"model": "gpt-4o", "input": "A private question", "max_output_tokens": 1000}
MESSAGE = {"model": "claude-haiku-4-5", "messages": HELLO, "max_tokens": 1000}
# Loading the certificate authorities for each client would take most of these tests' time.
NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class Application:
    def __init__(self, url, stack):
        self.url, self.log = url, []
        shared = stack.enter_context(httpx2.Client(verify=NO_TLS, follow_redirects=True))
        options = {"api_key": "sk-provider", "http_client": shared, "max_retries": 0, "timeout": 60}
        self.openai = openai.OpenAI(base_url=f"{url}/v1", **options)
        self.anthropic = anthropic.Anthropic(base_url=url, **options)
        self.http = stack.enter_context(httpx.Client(base_url=url, verify=NO_TLS, timeout=60))

    def chat(self, **changes):
        return self.openai.chat.completions.create(**CHAT | changes)

    def respond(self, **changes):
        return self.openai.responses.create(**RESPONSE | changes)

    def message(self, **changes):
        return self.anthropic.messages.create(**MESSAGE | changes)
