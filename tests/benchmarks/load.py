"""A load generator that is light enough to leave the processor to the server."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit


def requests_per_second(client, method, path, body=None, *, connections=4, seconds=1):
    headers, content = {**client.headers, "Content-Type": "application/json"}, body and json.dumps(body).encode()

    def keep_asking(_):
        answered = 0
        with closing(HTTPConnection(urlsplit(client.url).netloc)) as connection:
            while time.perf_counter() - start < seconds:
                connection.request(method, f"/api/v1/{path}", content, headers)
                response = connection.getresponse()
                answer = response.read()
                assert response.status < 300, answer
                answered += 1
        return answered

    start = time.perf_counter()
    with ThreadPoolExecutor(connections) as threads:
        return sum(threads.map(keep_asking, range(connections))) / (time.perf_counter() - start)
