"""The network between a client and Kuiper, which a test can watch and break."""


class Line:
    def __init__(self, impostor, http):
        self.url, self._http = impostor.url, http
        self.is_down = False
        # The next answers to lose, after Kuiper has acted.
        self.losing = 0
        # The last part of each path, once its fate is decided.
        self.seen = []
        impostor.answer = self._carry
        impostor.handle_error = lambda *_: None

    def _carry(self, method, path, headers, body):
        try:
            if self.is_down:
                raise ConnectionAbortedError
            answer = self._http.request(method, path, headers=headers, content=body)
            if self.losing:
                self.losing -= 1
                raise ConnectionAbortedError
            return answer.status_code, {}, answer.content
        finally:
            self.seen.append(path.rpartition("/")[2])


def books(tenant):
    """What is charged, and what is held."""
    usage = tenant.usage()
    return usage["total"], usage["held"]
